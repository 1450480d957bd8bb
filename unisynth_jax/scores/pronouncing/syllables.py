"""From a row of phones to syllables."""

from itertools import pairwise

from unisynth_jax.scores.phones import VOWELS
from unisynth_jax.scores.songs import Sounds

# ARPAbet as the dictionary has it: a vowel may end in a stress digit.
Phones = tuple[str, ...]

NASALS = ("M", "N", "NG")
_CLUSTERS = {
    tuple(cluster.split())
    for cluster in (
        *(f"{first} R" for first in ("P", "B", "T", "D", "K", "G", "F", "TH", "SH")),
        *(f"{first} L" for first in ("P", "B", "K", "G", "F", "S")),
        *(f"{first} W" for first in ("T", "D", "K", "G", "S", "TH")),
        *(f"{first} Y" for first in ("P", "B", "K", "G", "F", "V", "M", "HH")),
        *(f"S {rest}" for rest in ("P", "T", "K", "M", "N", "P R", "T R", "K R", "P L", "K W")),
        *("S P Y", "S K Y"),
    )
}


def bare(phone: str) -> str:
    return phone.rstrip("012")


def is_vowel(phone: str) -> bool:
    return bare(phone) in VOWELS


def vowel_places(phones: Phones) -> list[int]:
    return [place for place, phone in enumerate(phones) if is_vowel(phone)]


def syllable_count(phones: Phones) -> int:
    return len(vowel_places(phones))


def syllabify(phones: Phones, more_onsets: frozenset[Phones] = frozenset()) -> tuple[Sounds, ...]:
    """Each onset is as long as English, or `more_onsets`, allows.

    With no vowel, the first nasal is hummed. With no nasal either, there is no syllable.
    """
    nuclei = vowel_places(phones) or [i for i, phone in enumerate(phones) if phone in NASALS][:1]
    if not nuclei:
        return ()

    def is_onset(cluster: Phones) -> bool:
        return cluster in _CLUSTERS | more_onsets if len(cluster) > 1 else cluster != ("NG",)

    cuts = [
        next(cut for cut in range(last + 1, coming + 1) if is_onset(phones[cut:coming]))
        for last, coming in pairwise(nuclei)
    ]
    return tuple(
        Sounds(phones[start:at], bare(phones[at]), phones[at + 1 : end], phones[at][-1] in "12")
        for at, (start, end) in zip(nuclei, pairwise([0, *cuts, len(phones)]), strict=True)
    )


def bracketed(phones: Phones) -> str:
    """As a user would type them."""
    return f"[{' '.join(map(bare, phones)).lower()}]"
