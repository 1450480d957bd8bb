"""Digits as English words."""

import re

_UNITS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_POWERS = ((10**6, "million"), (1000, "thousand"), (100, "hundred"))
_ORDINALS = {
    **{"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"},
    **{"nine": "ninth", "twelve": "twelfth"},
}
NUMBER = re.compile(r"([0-9]+)(st|nd|rd|th|'?s)?")


def spell_out(digits: str, ending: str | None) -> list[str]:
    """The words of a match of `NUMBER`. Four digits are a year, if they could be one."""
    if len(digits) > 9 or digits.startswith("0"):
        words = [_UNITS[int(digit)] for digit in digits]
    elif 1100 <= (number := int(digits)) < 2000 or 2010 <= number < 2100:
        century, year = divmod(number, 100)
        words = _cardinal(century) + ["oh"] * (0 < year < 10) + (_cardinal(year) or ["hundred"])
    else:
        words = _cardinal(number)
    if ending in ("s", "'s"):
        words[-1] += "'s"
    elif ending:
        words[-1] = _ORDINALS.get(words[-1], re.sub("y$", "ie", words[-1]) + "th")
    return words


def _cardinal(number: int) -> list[str]:
    for power, name in _POWERS:
        if number >= power:
            return [*_cardinal(number // power), name, *_cardinal(number % power)]
    if number >= 20:
        return [_TENS[number // 10 - 2], *_cardinal(number % 10)]
    return [_UNITS[number]] if number else []
