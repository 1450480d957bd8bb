"""Tells a translation from a further verse, by its commonest words."""

import re

_COMMON_WORDS = {
    "English": "the and of to is you my i that with for it we thy thou his her are not be all on "
    "love when our your from shall he she this",
    "German": "der die das und ich du nicht ist ein eine mein dein mit zu den dem wie wir sie auf "
    "im mich dich mir dir sich wenn nur von es",
    "French": "le les et je tu est un une mon ton des du dans pour qui que pas nous vous au sur "
    "ce elle amour",
    "Italian": "il che di non mio mia per un una io è del nel con più ti mi sei cor amor della gli",
    "Spanish": "el los las y que mi tu un una por con del es yo para amor como",
    "Latin": "et est non cum ad qui nobis deus dei deo domine dominus te tu nos ave sanctus pro "
    "gloria mea tua ut per",
}
SCRIPTS = {
    "Japanese": "[\u3040-\u30ff]",
    "Korean": "[\uac00-\ud7af]",
    "Cyrillic": "[\u0400-\u04ff]",
    "Greek": "[\u0370-\u03ff]",
}
_FEWEST_WORDS = 2


def language_of(text: str) -> str | None:
    """None unless one language has at least twice the evidence of any other."""
    if script := next((name for name, marks in SCRIPTS.items() if re.search(marks, text)), None):
        return script
    words = set(re.findall(r"[^\W\d]+", text.lower()))
    *_, (second, _), (most, language) = sorted(
        (len(words.intersection(common.split())), name) for name, common in _COMMON_WORDS.items()
    )
    return language if most >= max(_FEWEST_WORDS, 2 * second) else None
