"""Kana and romaji, by way of the phones that HTS and Sinsy labels use."""

import re
from collections.abc import Sequence

from unisynth_jax.scores.pronouncing.syllables import Spoken
from unisynth_jax.scores.songs import Sounds

VOWEL_PHONES = {"a": "AA", "i": "IY", "u": "UW", "e": "EH", "o": "AO"}
# The tapped r is no English phone. L is nearer to it than R, and unlike D is not otherwise used.
_PLAIN = {
    **{letter: letter.upper() for letter in "bdfgkmnpstvwyz"},
    **{"h": "HH", "j": "JH", "r": "L", "ch": "CH", "sh": "SH", "ts": "T S"},
}
CONSONANT_PHONES = {
    **{name: tuple(phones.split()) for name, phones in _PLAIN.items()},
    **{f"{letter}y": (_PLAIN[letter], "Y") for letter in "bdfghkmnprtv"},
    **{f"{letter}w": (_PLAIN[letter], "W") for letter in "gk"},
}
MORAIC_NASAL = "N"
# Stands in a coda for the small tsu, until the consonant that it doubles is known.
DOUBLING = "Q"

# As particles, these are not said as they are written, and nothing in a score tells which they are.
PARTICLES = {"は": "わ", "へ": "え"}
KANA = "ぁ-ゖァ-ヺー"
_ROWS = {
    **{
        "": "あいうえお",
        "k": "かきくけこ",
        "g": "がぎぐげご",
        "s": "さしすせそ",
        "z": "ざじずぜぞ",
    },
    **{
        "t": "たちつてと",
        "d": "だぢづでど",
        "n": "なにぬねの",
        "h": "はひふへほ",
        "b": "ばびぶべぼ",
    },
    **{"p": "ぱぴぷぺぽ", "m": "まみむめも", "r": "らりるれろ"},
}
_SMALL = dict(
    zip("ぁぃぅぇぉゃゅょゎ", ["a", "i", "u", "e", "o", "ya", "yu", "yo", "wa"], strict=True)
)
_ROMAJI = {
    **{
        kana: consonant + vowel
        for consonant, row in _ROWS.items()
        for kana, vowel in zip(row, "aiueo", strict=True)
    },
    **{"し": "shi", "じ": "ji", "ち": "chi", "つ": "tsu", "ぢ": "ji", "づ": "zu", "ふ": "fu"},
    **{
        "や": "ya",
        "ゆ": "yu",
        "よ": "yo",
        "わ": "wa",
        "ゐ": "i",
        "ゑ": "e",
        "を": "o",
        "ゔ": "vu",
    },
    **{"ゕ": "ka", "ゖ": "ke", "ヷ": "va", "ヸ": "vi", "ヹ": "ve", "ヺ": "vo"},
    **{"ん": "n'", "っ": "q", "ー": ""},
    **_SMALL,
}
_HIRAGANA = {code: code - 0x60 for code in range(ord("ァ"), ord("ヶ") + 1)}
_LONG_VOWELS = str.maketrans("āīūēōâîûêô", "aiueo" * 2)
_KUNREI = {"sy": "sh", "ty": "ch", "cy": "ch", "zy": "j", "jy": "j"}
_MORA = re.compile(
    f"(?P<consonant>{'|'.join(sorted(CONSONANT_PHONES, key=len, reverse=True))})?(?P<vowel>[aiueo])"
    r"|(?P<nasal>nn(?![aiueoy])|n'?|m(?=[bmp]|$))|(?P<doubling>q|([bdfghjkprstz])(?=\5)|t(?=ch))|'"
)


def has_kana(text: str) -> bool:
    return re.search(f"[{KANA}]", text) is not None


def read(texts: Sequence[str]) -> list[Spoken] | None:
    """The written syllables of a word. None if any is neither kana nor romaji."""
    word = re.sub(r"([bdgkpstz])(?=-\1)|t(?=-ch)", "q", "-".join(texts).translate(_LONG_VOWELS))
    spoken = [read for read in map(_read_syllable, word.split("-")) if read is not None]
    return spoken if len(spoken) == len(texts) else None


def _read_syllable(text: str) -> Spoken | None:
    romaji = re.sub("|".join(_KUNREI), lambda match: _KUNREI[match[0]], text)
    romaji = re.sub(f"([{KANA}])([{''.join(_SMALL)}]?)", _romanised, romaji.translate(_HIRAGANA))
    morae = list(_MORA.finditer(romaji))
    if sum(len(mora[0]) for mora in morae) != len(romaji):
        return None
    closing: tuple[str, ...] = ()
    sounds: list[Sounds] = []
    for mora in morae:
        if mora["vowel"]:
            onset = CONSONANT_PHONES.get(mora["consonant"], ())
            sounds.append(Sounds(onset, VOWEL_PHONES[mora["vowel"]]))
        elif mora["nasal"] or mora["doubling"]:
            phone = MORAIC_NASAL if mora["nasal"] else DOUBLING
            if sounds:
                sounds[-1] = sounds[-1]._replace(coda=(*sounds[-1].coda, phone))
            elif phone == MORAIC_NASAL:
                sounds.append(Sounds((), phone))
            else:
                closing = (phone,)
    return Spoken(tuple(sounds), closing)


def doubled(sound: Sounds, following: Sounds | None) -> Sounds:
    """Settles a small tsu: it is the next consonant, and nothing if there is none."""
    if DOUBLING not in sound.coda:
        return sound
    first = following.onset[:1] if following else ()
    held = tuple({"CH": "T", "JH": "D"}.get(phone, phone) for phone in first)
    return sound._replace(coda=(*(phone for phone in sound.coda if phone != DOUBLING), *held))


def _romanised(match: re.Match[str]) -> str:
    full, small = _ROMAJI[match[1]], _SMALL.get(match[2], "")
    if not small or full[-1:] not in VOWEL_PHONES:
        return full + small
    if small == full[-1]:
        return full
    consonant = full[:-1] or {"i": "y", "u": "w"}.get(full, "")
    if consonant in ("sh", "ch", "j", "y"):
        small = small.removeprefix("y")
    elif len(small) == 1 and consonant != "w":
        glide = "y" if full[-1] == "i" else "w" if full in ("ku", "gu") else ""
        small = glide + small
    is_one_mora = consonant and consonant + small[:-1] in CONSONANT_PHONES
    return consonant + small if is_one_mora else full + _SMALL[match[2]]
