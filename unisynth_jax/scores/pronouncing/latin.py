"""Church Latin, as it is sung in Rome."""

import re
from collections.abc import Sequence

from unisynth_jax.scores.pronouncing.rules import Rules, join_syllables, stress
from unisynth_jax.scores.pronouncing.syllables import Phones, syllable_count, vowel_places

ONSETS = frozenset({("N", "Y"), ("T", "S"), ("D", "Z")})
_FRONT = "(?=[eiy]|ae|oe)"
_VOWEL = "[aeiouy]"
_RULES = Rules(
    [
        ("(?<=^mi)h(?=i)|(?<=^ni)h(?=il)", "K"),
        (f"xc{_FRONT}", "K SH"),
        (f"sc{_FRONT}", "SH"),
        (f"cc{_FRONT}", "T CH"),
        (f"c{_FRONT}", "CH"),
        (f"gg?{_FRONT}", "JH"),
        ("gn", "N Y"),
        (f"(?<=n)gu(?={_VOWEL})", "G W"),
        ("n(?=g[aoulr]|c[aoutl]|q)", "NG"),
        ("c?qu", "K W"),
        ("cc?h?|k|q", "K"),
        ("ph", "F"),
        (f"(?<=[^stx])t(?=i-?{_VOWEL})", "T S"),
        (f"(?<=^e)xs?(?=h?{_VOWEL})", "G Z"),
        ("xs?", "K S"),
        (f"(?<={_VOWEL})s(?={_VOWEL})", "Z"),
        ("z", "D Z"),
        ("h", ""),
        (f"j|^i(?={_VOWEL})|(?<=[aeo-])i(?=[aeou])|(?<=[^qg]u)i(?=[aeou])", "Y"),
        ("(?<=isr)ae|(?<=mich)ae|(?<=raph)ae", "AA EH"),
        ("ae|oe|e|ë", "EH"),
        ("au", "AW"),
        ("a", "AA"),
        ("i|y", "IY"),
        ("o", "AO"),
        ("u", "UW"),
        ("w", "V"),
        *((f"{letter}+", letter.upper()) for letter in "bdfglmnprstv"),
    ]
)


def read(texts: Sequence[str]) -> Phones:
    word = join_syllables(texts)
    phones = _RULES.read(word)
    if syllable_count(phones) < 3:
        return stress(phones, 0)
    # The spelling hides vowel length. A last vowel but one that touches the last is short, and an
    # i or u before one consonant usually is: glo-ri-a, Do-mi-nus.
    *_, before, last = vowel_places(phones)
    is_light = last - before == 1 or re.search("[^aeiou][iu][^aeiouxj-][aeiou]+[mst]?$", word)
    return stress(phones, -3 if is_light else -2)
