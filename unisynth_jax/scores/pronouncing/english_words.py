"""Words that the dictionary lacks, or reads otherwise than a singer does."""

from typing import NamedTuple

# These come before the dictionary's own readings.
SUNG = {
    "a": "AH0",
    "and": "AE1 N D",
    "alleluia": "AA2 L EH0 L UW1 Y AA0",
    "altho": "AO2 L DH OW1",
    "amen": "AA1 M EH1 N",
    "cometh": "K AH1 M IH0 TH",
    "doest": "D UW1 IH0 S T",
    "doeth": "D UW1 IH0 TH",
    "dost": "D AH1 S T",
    "doth": "D AH1 TH",
    "e'en": "IY1 N",
    "e'er": "EH1 R",
    "ere": "EH1 R",
    "hallelujah": "HH AA2 L EH0 L UW1 Y AA0",
    "i'": "IH0",
    "israel": "IH1 Z R EY0 EH2 L, IH1 Z R EY0 L",
    "loth": "L OW1 TH",
    "ma'am": "M AE1 M",
    "noel": "N OW0 EH1 L",
    "o'": "AH0",
    "o'er": "AO1 R, OW1 ER0",
    "oer": "AO1 R, OW1 ER0",
    "ole": "OW1 L",
    "saith": "S EH1 TH, S EY1 IH0 TH",
    "shew": "SH OW1",
    "t'": "T",
    "ta'en": "T EY1 N",
    "th'": "DH",
    "thro": "TH R UW1",
    "whate'er": "W AH0 T EH1 R",
    "whene'er": "W EH0 N EH1 R",
    "where'er": "W EH0 R EH1 R",
    "whoe'er": "HH UW0 EH1 R",
    "howe'er": "HH AW0 EH1 R",
    # Syllables with no meaning.
    **{f"{letter}a": f"{letter.upper()} AA1" for letter in "bdflmnpt"},
    "aa": "AA1",
    "ee": "IY1",
    "hm": "HH M",
    "hmm": "HH M",
    "m": "M",
    "mm": "M",
    "n": "N",
    "ng": "NG",
    "nn": "N",
    "oo": "UW1",
    "tra": "T R AA1",
    "whoo": "W UW1",
}


class Homograph(NamedTuple):
    """`other` is taken straight after a word of `after`, or straight before one of `before`."""

    usual: str
    other: str
    after: str = ""
    before: str = ""


_OWNERS = "my your his her its our their thy"
_OBJECTS = f"{_OWNERS} the thine mine me him it us them"
_SUBJECTS = "i you we they to will shall"
HOMOGRAPHS = {
    "bass": Homograph("B EY1 S", "B AE1 S"),
    "bow": Homograph("B AW1", "B OW1", after=_OWNERS),
    "bows": Homograph("B AW1 Z", "B OW1 Z", after=_OWNERS),
    "close": Homograph("K L OW1 S", "K L OW1 Z", "i we they to will shall the its", _OBJECTS),
    "content": Homograph("K AH0 N T EH1 N T", "K AA1 N T EH0 N T"),
    "desert": Homograph("D EH1 Z ER0 T", "D IH0 Z ER1 T", _SUBJECTS, "me you us"),
    "dove": Homograph("D AH1 V", "D OW1 V", after="i he she we they"),
    "excuse": Homograph("IH0 K S K Y UW1 S", "IH0 K S K Y UW1 Z", before=_OBJECTS),
    "lead": Homograph("L IY1 D", "L EH1 D", after="of like"),
    "live": Homograph("L IH1 V", "L AY1 V", after="a"),
    "lives": Homograph("L IH1 V Z", "L AY1 V Z", after=f"{_OWNERS} the of two whose"),
    "minute": Homograph("M IH1 N AH0 T", "M AY0 N UW1 T"),
    "present": Homograph("P R EH1 Z AH0 N T", "P R IY0 Z EH1 N T", after=_SUBJECTS),
    "read": Homograph("R IY1 D", "R EH1 D", after="have has had i've he she was been"),
    "row": Homograph("R OW1", "R AW1"),
    "sow": Homograph("S OW1", "S AW1", after="a the"),
    "tear": Homograph("T IH1 R", "T EH1 R", _SUBJECTS, "me you it us them down apart up"),
    "tears": Homograph("T IH1 R Z", "T EH1 R Z", after="it he she"),
    "use": Homograph("Y UW1 Z", "Y UW1 S", after="no the of any what"),
    "wind": Homograph("W IH1 N D", "W AY1 N D", after=_SUBJECTS),
    "winds": Homograph("W IH1 N D Z", "W AY1 N D Z", after="it that road river path"),
    "wound": Homograph("W UW1 N D", "W AW1 N D", before="up round around"),
}
