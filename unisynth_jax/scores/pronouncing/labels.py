"""The phones of corpus labels, as the project's classes."""

# ruff: noqa: RUF001 (the table is in IPA)

import re
import unicodedata

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.phones import PHONES, SILENCE
from unisynth_jax.scores.pronouncing import japanese
from unisynth_jax.scores.pronouncing.syllables import bare

_PAUSES = ("", "sil", "sp", "pau", "br", "ap", "<eps>")
_UNKNOWN_SPEECH = ("spn", "xx")
_JAPANESE: dict[str, tuple[str, ...]] = {
    **japanese.CONSONANT_PHONES,
    **{name: (phone,) for name, phone in japanese.VOWEL_PHONES.items()},
    # Capital vowels are devoiced.
    **{name.upper(): (phone,) for name, phone in japanese.VOWEL_PHONES.items()},
    "N": (japanese.MORAIC_NASAL,),
    "cl": (SILENCE,),
}
# Without the marks of length, stress and secondary articulation.
_IPA = {
    symbol: tuple(phones.split())
    for phones, symbols in {
        **{"AA": "a ɑ ɒ", "AE": "æ", "AH": "ə ɐ ʌ", "AO": "ɔ", "AW": "aw aʊ", "AY": "aj aɪ"},
        **{"EH": "ɛ", "ER": "ɚ ɝ ɜ", "EY": "e ej eɪ", "IH": "ɪ", "IY": "i", "UH": "ʊ"},
        **{"OW": "o ow oʊ əw əʊ", "OY": "ɔj ɔɪ", "UW": "u ʉ", "CH": "tʃ", "JH": "dʒ"},
        **{"D": "ɖ ɾ", "DH": "ð d̪", "G": "ɡ ɟ", "HH": "h ç", "K": "c", "L": "ɫ ʎ", "M": "ɱ"},
        **{"N": "ɲ ɾ̃", "NG": "ŋ", "R": "ɹ", "SH": "ʃ", "T": "ʈ ʔ", "TH": "θ t̪", "V": "ʋ", "Y": "j"},
        **{"ZH": "ʒ", "AH L": "ɫ̩ l̩", "AH M": "m̩", "AH N": "n̩"},
        **{"K P": "kp", "G B": "ɡb"},
    }.items()
    for symbol in symbols.split()
}


def phones_of(label: str, is_japanese: bool) -> tuple[str, ...]:
    name = unicodedata.normalize("NFC", label.strip())
    if bare(name).lower() in _PAUSES:
        return (SILENCE,)
    if name in _UNKNOWN_SPEECH:
        return ()
    if is_japanese:
        phones = _JAPANESE.get(name)
    else:
        arpabet = bare(plain := re.sub("[ːˈˌʰʲʷ\u0361]", "", name)).upper()
        phones = _IPA.get(plain, (arpabet,) if arpabet in PHONES else None)
    if phones is None:
        kind = "a Japanese HTS phone" if is_japanese else "ARPAbet or English IPA"
        raise UnisynthError(f"the label {label!r} is not {kind}")
    return phones
