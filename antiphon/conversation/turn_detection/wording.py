"""What the words of an English transcript say about whose turn it is."""

import re

# What a listener says to keep a speaker going. Recognisers spell hums and coughs with "h", "m" and vowels.
_BACKCHANNEL = re.compile(
    r"(?:(?:[aeiou]*[hm][aeiouhm]*|yeah|yes|yep|yup|ok|okay|(?:all? ?)?right|sure|wow|cool"
    r"|i see|got it|thanks|thank you|you|coughs?|ugh|er) )*"
)
_OBJECTION = re.compile(
    r"^\W*(?:hello|hey)\b"
    r"|\b(?:no|not|wait|stop|(?:hold|hang) (?:on|up)|pardon|excuse|actually|cancel)\b"
    r"|(?<!i'm )\bsorry\b"  # "I'm sorry" is what Whisper makes of a cough
)
_UNFINISHED_ENDING = re.compile(
    r"(?:\b(?:the|an|and|or|but|because|if|whether|than|my|your|our|their|of|to|for|with|from|um+|uh+)\W*|,)$",
)


def is_backchannel(text: str) -> bool:
    """Whether it holds nothing but the likes of "uh-huh" and "okay". An empty text counts."""
    return bool(_BACKCHANNEL.fullmatch("".join(f"{word} " for word in re.findall(r"\w+", text.lower()))))


def is_objection(text: str) -> bool:
    """Whether it plainly asks the speaker to stop, as "no" and "hold on" do."""
    return bool(_OBJECTION.search(text.lower()))


def ends_mid_sentence(text: str) -> bool:
    """Whether it stops on a comma, or a word that needs another after it. "What is it for?" does not."""
    return not text.endswith("?") and bool(_UNFINISHED_ENDING.search(text[-20:].lower()))
