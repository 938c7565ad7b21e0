"""Strips Markdown, HTML and LaTeX from one word at a time, since speech begins before a reply is complete."""

import html
import re

from antiphon.models.text.lookahead import Lookahead

EMOTICON = re.compile(r"(?::[a-z_]{3,}:|[:;]-?[()DPp]|<3)")

_LINE_MARKER = re.compile(r"#{1,6}|>+|[-+*•◦▪‣–]|\[[xX]?\]|\[\^\w+\]:")
_FENCE = re.compile(r"(?:```+|~~~+)[\w+#-]*")
_BLOCK_TAGS = "br|hr|p|div|li|ul|ol|h[1-6]|table|thead|tbody|tr|td|th|blockquote|pre|details|summary|break"
_INLINE_TAGS = "a|b|i|u|s|em|strong|span|code|kbd|mark|small|sub|sup|del|img|font|speak|emphasis|prosody"
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK_TAGS})/?>", re.IGNORECASE)
_OPEN_TAG = re.compile(rf"<(?:{_BLOCK_TAGS}|{_INLINE_TAGS})$", re.IGNORECASE)
# One of these after "<a" shows that it is a tag, and not "less than a".
_ATTRIBUTES = {"", "href", "src", "alt", "class", "id", "style", "align", "color", "time", "level", "rate"}
_LINK_TARGET = re.compile(r"\]\((?:[^()]|\([^()]*\))*(\))?")
_SILENT = re.compile(
    rf"</?(?i:{_INLINE_TAGS})/?>"
    r"|\[\^\w+\]|(?<=[.,!?\]])\[\d+\]|【[^】]*】"  # footnotes and citations
    r"|!(?=\[)|`+|~~+|\\[()\[\]]|\$\$+"
    r"|(?<!\d)\*+|\*+(?!\d)"  # but not as in 2*3
    r"|(?<![^\W_])_+|_+(?![^\W_])"  # but not as in snake_case
    rf"|^{EMOTICON.pattern}$"
    r"|:?-{3,}:?|:-+:?|={4,}"  # horizontal rules, and the line under a table's heading
    r"|\\(?=[^\w\s])|\\(?:text|mathrm|mathbf|boxed|left|right|quad)\b"
)
_LATEX_FRACTION = re.compile(r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}")
_LATEX_SIGNS = {
    **{"times": "×", "cdot": "×", "div": "÷", "pm": "±", "approx": "≈", "leq": "≤", "geq": "≥"},
    **{"neq": "≠", "sqrt": "√", "infty": "∞", "pi": "pi", "theta": "theta", "alpha": "alpha"},
}
_LATEX_SIGN = re.compile(rf"\\({'|'.join(_LATEX_SIGNS)})\b")
_ENTITY = re.compile(r"&#?\w{1,8};")


def strip(word: str, starts_line: bool, ahead: Lookahead) -> tuple[str, str]:
    """`word` without markup, and the character that will close a tag or link that it leaves open."""
    if starts_line and (_LINE_MARKER.fullmatch(word) or (_FENCE.fullmatch(word) and ahead.line_ends())):
        return "", ""
    if word == "*":
        return word, ""  # perhaps a multiplication sign
    closer = ""
    if (
        (tag := _OPEN_TAG.search(word))
        and ahead.next_word_in(_ATTRIBUTES)
        and not ahead.next_character().isdigit()
    ):
        word, closer = word[: tag.start()], ">"
    if any(not link[1] for link in _LINK_TARGET.finditer(word)):
        closer = ")"
    word = _LINK_TARGET.sub("]", word)
    word = _LATEX_FRACTION.sub(r" \1/\2 ", word)
    word = _LATEX_SIGN.sub(lambda sign: f" {_LATEX_SIGNS[sign[1]]} ", word)
    word = _SILENT.sub("", _BLOCK_TAG.sub("|", word))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), word), closer
