"""The phone classes of the phonetic posteriorgram (PPG): ARPAbet without stress, and silence."""

SILENCE = "sil"
PHONES = (
    SILENCE,
    *("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW"),
    *("B", "CH", "D", "DH", "F", "G", "HH", "JH", "K", "L", "M", "N", "NG", "P", "R", "S", "SH"),
    *("T", "TH", "V", "W", "Y", "Z", "ZH"),
)
UNLABELLED = -1
VOWELS = PHONES[1:16]
SONORANTS = ("L", "M", "N", "NG", "R", "W", "Y")

# The bits of an aligned frame's mark. A phone's first frame has those that are true of it.
PHONE_START, WORD_START, STRESSED, NOTE_START = 1, 2, 4, 8


def phone_class(label: str) -> int:
    """The class of a forced aligner's label, such as `AH0`; unknown words have none."""
    name = label.strip().rstrip("012").upper()
    if name in ("", "SIL", "SP"):
        return PHONES.index(SILENCE)
    return PHONES.index(name) if name in PHONES else UNLABELLED
