"""German, as it is sung on the stage."""

import re
from collections.abc import Sequence

from unisynth_jax.scores.pronouncing.rules import Rules, join_syllables, stress
from unisynth_jax.scores.pronouncing.syllables import Phones, syllable_count

ONSETS = frozenset({("T", "S"), ("SH", "T"), ("SH", "P"), ("SH", "V"), ("SH", "T", "R")})
_V = "[aeiouyäöü]"
_C = "[^aeiouyäöü-]"
# A vowel is long before h, or before at most one consonant and then a vowel or the end.
_LONG = f"(?:h(?!{_V})|(?=(?:(?!x){_C})?(?:{_V}|-|$)))"
_RULES = Rules(
    [
        ("t?zsch|tsch", "CH"),
        ("sch|^s(?=[pt])", "SH"),
        ("chs(?!t)|x", "K S"),
        ("^ch(?=[orl])", "K"),
        ("(?<=[aou])(?<!eu)(?<!äu)ch", "HH"),
        ("ch|(?<=[^e]i)g(?=s?t?$)", "SH"),
        ("ng", "NG"),
        ("n(?=k)", "NG"),
        ("qu", "K V"),
        ("ph|ff?|v", "F"),
        ("t(?=i-?on)|t?z|c(?=[eiä])", "T S"),
        ("ck|c|kk?|g(?=[st]|$)", "K"),
        ("dt|th|tt?|d(?=s|$)", "T"),
        ("pp?|b(?=[st]|$)", "P"),
        (f"(?<![bcdfgkpt])s(?={_V})", "Z"),
        ("ss?|ß", "S"),
        (f"(?<!{_V})h|h(?=[aou]|ei)", "HH"),
        ("h", ""),
        ("w", "V"),
        ("j", "Y"),
        ("[ae][iy]", "AY"),
        ("[eä]u", "OY"),
        ("au", "AW"),
        ("aa?", "AA"),
        ("oo?", "AO"),
        ("ee|ä", "EH"),
        ("e", "EH"),
        (f"ie|i(?!g){_LONG}|[üy]{_LONG}", "IY"),
        ("[iüy]", "IH"),
        (f"u{_LONG}", "UW"),
        ("u", "UH"),
        ("ö", "ER"),
        *((f"{letter}+", letter.upper()) for letter in "bdglmnr"),
    ]
)
_IRREGULAR = {
    **{"in": "IH N", "im": "IH M", "bin": "B IH N", "bis": "B IH S", "hin": "HH IH N"},
    **{"mit": "M IH T", "um": "UH M", "un": "UH N", "zum": "T S UH M", "nis": "N IH S"},
}
# Words that only seem to begin with a prefix.
_NO_PREFIX = (
    "bei|ber[gn]|bes[st]e|bet[te]|be[bt]en|geh[etn]($|[nt])|gei|ge[bg][et]|ger[nt]|gel[bdt]"
    "|gest(ern|e)$|er[dnz][est]|erst(e.?)?$|ente|uns|und|an[dg][es][rl]?[nst]?$|aben"
)
_WEAK_PREFIXES = ("be", "ge", "ver", "zer", "ent", "emp", "er")
_PREFIX = re.compile(
    f"(?!{_NO_PREFIX})(?P<prefix>{'|'.join(_WEAK_PREFIXES)}|un|auf|aus|ab|vor)-?(?=.*{_V}.)"
)
_SUFFIX = re.compile("(?<=...)(?=(?:(?<!sch)lich|los|lein|heit|keit|bar|sam|nis)(?:e[mnrs]?)?$)")
_WEAK_ENDING = re.compile(f"{_V}.*(?<![aeiou])e(?:[lmnrst]|[lnr][dnst]|st)?$|-e[lmnrst]*$")


def read(texts: Sequence[str]) -> Phones:
    """Prefixes and suffixes are read apart, since their edges sound like those of a word."""
    word = join_syllables(texts)
    prefix = match["prefix"] if (match := _PREFIX.match(word)) else ""
    stem = word.removeprefix(prefix).lstrip("-")
    start = _read_part(prefix)
    if prefix in ("be", "ge"):
        start = (start[0], "AH")
    phones = start + sum(map(_read_part, _SUFFIX.split(stem)), ())
    return stress(phones, int(prefix in _WEAK_PREFIXES and syllable_count(phones) > 1))


def _read_part(part: str) -> Phones:
    if part in _IRREGULAR:
        return tuple(_IRREGULAR[part].split())
    phones = _RULES.read(part)
    if _WEAK_ENDING.search(part) and "EH" in phones and syllable_count(phones) > 1:
        last = len(phones) - 1 - phones[::-1].index("EH")
        return (*phones[:last], "AH", *phones[last + 1 :])
    return phones
