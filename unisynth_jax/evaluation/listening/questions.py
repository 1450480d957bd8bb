"""The words that listeners read, and the answers that each question takes."""

import dataclasses
from typing import Literal

from unisynth_jax.evaluation.listening.design import Aspect, Design, Kind

TITLES: dict[Kind, str] = {
    "mushra": "MUSHRA",
    "similarity": "Performer similarity",
    "mos": "Mean opinion score",
    "ab": "A/B preference",
    "technique": "Choice of technique",
}
# The first is the default.
ASPECTS: dict[Kind, tuple[Aspect, ...]] = {
    "mushra": ("naturalness",),
    "similarity": ("similarity",),
    "mos": ("naturalness", "intelligibility", "quality", "similarity"),
    "ab": ("naturalness", "intelligibility", "quality", "similarity"),
    "technique": ("technique",),
}
_INSTRUCTIONS: dict[Kind, str] = {
    "mushra": (
        "Rate how natural and realistic each sound is, compared with the reference. "
        "One of them is the reference itself, and should get 100."
    ),
    "similarity": (
        "The references are one person. Get to know the voice, then rate whether each sound is "
        "that person. Judge the voice alone, not the words or the sound quality."
    ),
    "mos": "Listen to the whole sound, then rate it.",
    "ab": "Listen to both sounds, then choose one. If you hear no difference, choose either.",
    "technique": (
        "Listen to how the reference is sung. Judge the singing technique alone, "
        "not the notes, the vowel or the sound quality."
    ),
}
# ITU-R BS.1534's fifths of the scale from 0 to 100.
MUSHRA_LABELS = ("Bad", "Poor", "Fair", "Good", "Excellent")
# Ratings 1 to 5. Similarity is the unified paper's scale, the ends of naturalness are the
# technique paper's, and those of quality the dysarthria paper's.
LIKERT_LABELS: dict[Aspect, tuple[str, ...]] = {
    "similarity": (
        "Completely different person",
        "Probably different person",
        "Similar",
        "Probably the same person",
        "Exactly the same person",
    ),
    "naturalness": ("Very unnatural", "Unnatural", "Neither", "Natural", "Very natural"),
    "intelligibility": ("Impossible", "Hard", "With effort", "Easy", "Effortless"),
    "quality": ("Unacceptable", "Poor", "Fair", "Good", "Excellent"),
}
_TO_RATE: dict[Aspect, str] = {
    "naturalness": "How natural is the voice?",
    "intelligibility": "How easy are the words to understand?",
    "quality": "How good is the sound?",
    "similarity": "Is it the person in the references?",
}
_TO_CHOOSE: dict[Aspect, str] = {
    "naturalness": "Which voice is more natural?",
    "intelligibility": "Which is easier to understand?",
    "quality": "Which sounds better?",
    "similarity": "Which is more like the person in the references?",
    "technique": "Which is closest to the reference in technique? If in doubt, choose several.",
}


@dataclasses.dataclass(frozen=True)
class Question:
    """`slots` are the places on the page of the sounds that it asks about.

    An answer has one value for each slot: a rating, or in a choice, 1 for chosen and 0 for not.
    """

    aspect: Aspect
    control: Literal["slider", "scale", "one", "several"]
    slots: tuple[int, ...]
    text: str
    labels: tuple[str, ...] = ()

    def accepts(self, values: list[int]) -> bool:
        allowed = {"slider": range(101), "scale": range(1, 6)}.get(self.control, range(2))
        return (
            len(values) == len(self.slots)
            and all(value in allowed for value in values)
            and (self.control != "one" or sum(values) == 1)
        )

    def is_answered(self, values: list[int] | None) -> bool:
        return values is not None and (self.control != "several" or any(values))


def instructions_for(design: Design) -> str:
    has_excerpts = design.kind != "similarity" and "similarity" in design.aspects
    opening = "The references are one person: get to know the voice. " if has_excerpts else ""
    return opening + _INSTRUCTIONS[design.kind]


def questions_for(design: Design, stimuli: int) -> list[Question]:
    slots = tuple(range(stimuli))
    if design.kind == "mushra":
        text = _TO_RATE["naturalness"]
        return [Question("naturalness", "slider", (slot,), text, MUSHRA_LABELS) for slot in slots]
    if design.kind == "technique":
        return [Question("technique", "several", slots, _TO_CHOOSE["technique"])]
    if design.kind == "ab":
        return [Question(aspect, "one", slots, _TO_CHOOSE[aspect]) for aspect in design.aspects]
    return [
        Question(aspect, "scale", (slot,), _TO_RATE[aspect], LIKERT_LABELS[aspect])
        for slot in slots
        for aspect in design.aspects
    ]
