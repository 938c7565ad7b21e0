"""What a transcript's words say about the turn."""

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
_LEADING_ON = re.compile(
    r"(?:\b(?:the|an|and|or|but|because|if|whether|than|my|your|our|their|of|to|for|with|from|um+|uh+)\W*|,)$",
)


def is_backchannel(text: str) -> bool:
    return bool(_BACKCHANNEL.fullmatch("".join(f"{word} " for word in re.findall(r"\w+", text.lower()))))


def objects(text: str) -> bool:
    return bool(_OBJECTION.search(text.lower()))


def leads_on(text: str) -> bool:
    """Whether it stops on a word that wants another after it. "What is it for?" does not."""
    return not text.endswith("?") and bool(_LEADING_ON.search(text[-20:].lower()))
