"""The ways to say a string of digits."""

import functools
import re

from num2words import num2words

NUMBER = r"(?:(?:\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"

_LONGEST_CARDINAL = 18  # digits; few listeners know what follows quadrillions


@functools.lru_cache(maxsize=4096)
def _words(value: int, form: str) -> str:
    return str(num2words(value, to=form)).replace(",", "").replace(" and ", " ").replace("-", " ")


def digits(written: str) -> str:
    return " ".join(_words(int(digit), "cardinal") for digit in written if digit.isdigit())


def grouped_digits(written: str) -> str:
    """Digit by digit, with a comma between groups so that the voice pauses."""
    size = 4 if len(written) % 4 == 0 else 3
    groups = [written] if len(written) <= 5 else re.findall(rf"\d{{{size}}}(?:\d$)?|\d+", written)
    return ", ".join(map(digits, groups))


def cardinal(written: str) -> str:
    """As a quantity: 204 is "two hundred four". Takes anything that NUMBER matches."""
    whole, point, decimals = written.replace(",", "").partition(".")
    if not whole:
        return f"point {digits(decimals)}"
    words = grouped_digits(whole) if len(whole) > _LONGEST_CARDINAL else _words(int(whole), "cardinal")
    return f"{words} point {digits(decimals)}" if point else words


def ordinal(written: str) -> str:
    whole = written.replace(",", "")
    return grouped_digits(whole) if len(whole) > _LONGEST_CARDINAL else _words(int(whole), "ordinal")


def year(written: str) -> str:
    return _words(int(written), "year")


def two_digits(written: str) -> str:
    """The last two digits of a time, year or room number: 05 is "oh five"."""
    return f"oh {digits(written[1])}" if written[0] == "0" else cardinal(written)


def label(written: str) -> str:
    """A number that names a room, flight or model: 204 is "two oh four"."""
    if len(written) > 4 or written[0] == "0":
        return grouped_digits(written)
    if len(written) <= 2 or written.endswith("000"):
        return cardinal(written)
    return f"{cardinal(written[:-2])} {'hundred' if written.endswith('00') else two_digits(written[-2:])}"


def letters(written: str) -> str:
    """Letter by letter: "faq" is "F-A-Q"."""
    return "-".join(filter(str.isalpha, written.upper()))
