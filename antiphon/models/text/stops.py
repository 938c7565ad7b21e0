"""Decides whether a clause, sentence or paragraph ends after a word."""

import re
from enum import IntEnum

from antiphon.models.text.ahead import Ahead
from antiphon.models.text.english import abbreviations
from antiphon.models.text.english.dates import DAYS, SHORT_NAMES
from antiphon.models.text.english.units import UNITS


class Stop(IntEnum):
    NONE = 0
    CLAUSE = 1
    SENTENCE = 2
    PARAGRAPH = 3  # or a heading, a list item or a table's row


_CLOSERS = "\"')]} "
_OPENING_MARKS = "\"'(["
_LAST_WORD = re.compile(r"[\w.]*$")
_INITIALS = re.compile(r"[A-Z]|(?:[A-Za-z]{1,2}\.)+[A-Za-z]")
_LIST_NUMBER = re.compile(r"(?:\d{1,2}|[A-Da-d])[.)]")
# After "U.S." or "J." a capital proves nothing, but one of these is hardly a name.
_OPENERS = frozenset(
    re.split(
        " ",
        "A After All Also An And Any Are As At Because But Can Could Did Do Does For He Her Here His How "
        "However I If In Is It Its Just Let My No Now On Once Our Please She Should So Thank Thanks That "
        "The Their Then There These They This Those To We What When Where Which Who Why Would Yes You Your",
    )
)
# A capital after one of these is a label, not an initial.
_LETTERED = frozenset(
    re.split(" ", "plan option vitamin gate terminal type grade row section group zone class size war an a")
)
_AFTER_TIME = frozenset(
    (*DAYS, "Eastern", "Central", "Mountain", "Pacific", "UTC", "GMT", "BST", "CET", "IST")
) | {f"{zone}{season}T" for zone in "ECMP" for season in ("", "S", "D")}


def is_list_number(word: str, ahead: Ahead) -> bool:
    """Whether `word`, the first of its sentence, numbers the item that follows."""
    return bool(_LIST_NUMBER.fullmatch(word)) and not ahead.line_ends()


def after_word(word: str, previous: str, ahead: Ahead) -> Stop:
    bare = word.rstrip(_CLOSERS)
    if bare.endswith(("...", "…")):
        stop = Stop.SENTENCE if ahead.character().isupper() else Stop.CLAUSE
    elif bare.endswith((".", "!", "?")):
        if bare != word and ahead.character().islower():  # "Really?" she said.
            return Stop.NONE
        if bare.endswith(".") and not _period_ends_sentence(bare[:-1], previous, ahead):
            return Stop.NONE
        stop = Stop.SENTENCE
    elif bare.endswith((",", ";", ":", "—")) or bare in ("-", "--", "–"):
        # How a number is read depends on what leads up to it: "May 5, 2024", "PIN: 4821", "5 - 10".
        leads_up = not bare.endswith(",") or bare[-2:-1].isdigit()
        if leads_up and ahead.character().isdigit():
            return Stop.NONE
        return Stop.PARAGRAPH if bare.endswith(":") and ahead.line_ends() else Stop.CLAUSE
    else:
        return Stop.NONE
    return Stop.PARAGRAPH if ahead.line_ends() else stop


def after_line(length: int, ahead: Ahead) -> Stop:
    """A line of prose that was only wrapped to fit a page runs on."""
    if length < 40:
        return Stop.PARAGRAPH
    following = ahead.character()
    wrapped = following.islower() or (length >= 65 and following.isalpha())
    return Stop.NONE if wrapped else Stop.PARAGRAPH


def _period_ends_sentence(before: str, previous: str, ahead: Ahead) -> bool:
    match = _LAST_WORD.search(before)
    assert match
    word = match[0]
    lower = word.lower()
    if word in abbreviations.TITLE_OR_STREET:
        return abbreviations.names_street(previous) and ahead.word_in(_OPENERS)
    if word in abbreviations.TITLES or lower in abbreviations.LEADING:
        return False
    if lower in abbreviations.BEFORE_NUMBER:
        return not ahead.character().isdigit()
    if lower.endswith(("a.m", "p.m")):
        return ahead.character().isupper() and not ahead.word_in(_AFTER_TIME)
    if _INITIALS.fullmatch(word):
        is_letter = len(word) == 1 and (
            before.lstrip(_OPENING_MARKS) != word
            or previous.lower() in _LETTERED
            or (word == "I" and previous.islower())
        )
        return is_letter or ahead.word_in(_OPENERS)
    if word in abbreviations.STREETS:
        return ahead.character().isupper() and not ahead.word_in(("NE", "NW", "SE", "SW", "Apt", "Suite"))
    is_unit = previous[-1:].isdigit() and (word in UNITS or word == "in")
    if is_unit and not ahead.character().islower():
        return True
    if is_unit or lower in abbreviations.TRAILING or word in SHORT_NAMES:
        return ahead.character().isupper()
    return True
