"""Forced alignment: the likeliest timing of known words, given a phonetic posteriorgram."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import SILENT, VOWELS, Segment
from unisynth_jax.features.melody_fit import MelodyFit
from unisynth_jax.features.viterbi import Scores, best_path
from unisynth_jax.scores import phones
from unisynth_jax.scores.songs import Sounds, SungNote

Ppg = Float[np.ndarray, "frames phones"]
# The states that a phone may follow, each with the cost of that step.
Ways = list[tuple[int, float]]

P = dict(
    least=2,
    vleast=3,
    pause=3,
    pausec=2.0,
    floor=1e-4,
    mix=0.0,
    smix=0.3,
    pitch=2.0,
    time=4.0,
    cons=0.5,
    gap=4.0,
    sil=4.0,
    prior=0.0,
    unv=0.7,
    cp=0.3,
)

_KIN = (
    phones.VOWELS,
    ("M", "N", "NG"),
    ("L", "R", "W", "Y", "D"),
    ("B", "D", "G", "V", "DH"),
    ("P", "T", "K", "CH", "F", "TH", "HH"),
    ("S", "SH", "Z", "ZH", "CH", "JH"),
)


class MisfitError(UnisynthError):
    """The words are not those of the audio."""


class _Graph:
    """Each phone is a row of states, as long as its shortest duration. The last may repeat."""

    def __init__(self) -> None:
        self.units: list[Segment] = []
        self._unit_of_state: list[int] = []
        self._ways: list[Ways] = []

    def add(self, after: Ways, phone: int, frames: int, **labels: int | str) -> Ways:
        self.units.append(Segment(0, 0, phone, **labels))  # type: ignore[arg-type]
        for _ in range(frames):
            self._ways.append(after)
            self._unit_of_state.append(len(self.units) - 1)
            after = [(len(self._ways) - 1, 0.0)]
        self._ways[-1] = self._ways[-1] + after
        return after

    def add_pause(self, after: Ways, cost: float, pitch: int = 0) -> Ways:
        """One that may be left out."""
        charged = [(state, own + cost) for state, own in after]
        return after + self.add(charged, SILENT, P["pause"], pitch=pitch)

    def add_syllable(
        self, after: Ways, sounds: Sounds, *, pitch: int = 0, marks: int = 0, word: str = ""
    ) -> Ways:
        """`marks` are its vowel's."""
        for place, name in enumerate((*sounds.onset, sounds.vowel, *sounds.coda)):
            is_vowel = place == len(sounds.onset)
            own = (marks | phones.STRESSED * sounds.stressed) * is_vowel
            own |= phones.WORD_START * (sounds.starts_word and place == 0)
            frames = P["vleast"] if is_vowel else P["least"]
            labels = {"marks": own, "pitch": pitch, "word": "" if place else word}
            after = self.add(after, phones.PHONES.index(name), frames, **labels)
        return after

    @property
    def unit_of_state(self) -> Int[np.ndarray, " states"]:
        return np.array(self._unit_of_state)

    def segments(self, scores: Scores, frames: int) -> list[Segment]:
        origins = np.zeros((len(self._ways), max(map(len, self._ways))), int)
        costs = np.full(origins.shape, np.inf)
        for state, ways in enumerate(self._ways):
            origins[state, : len(ways)], costs[state, : len(ways)] = zip(*ways, strict=True)
        if (path := best_path(origins, costs, scores, frames)) is None:
            raise MisfitError("the audio ends before its words do")
        units = self.unit_of_state[path]
        edges = [*np.flatnonzero(np.diff(units, prepend=-1)).tolist(), frames]
        return [
            self.units[units[start]]._replace(start=start, stop=stop)
            for start, stop in itertools.pairwise(edges)
        ]


def _log_likelihoods(ppg: Ppg, *, doubt: float) -> Ppg:
    """A share of `doubt` in each phone's probability goes to the phones that sound like it."""
    alike = np.eye(len(phones.PHONES), dtype=np.float32)
    for kin in _KIN:
        members = [phones.PHONES.index(name) for name in kin]
        alike[np.ix_(members, members)] = doubt
    np.fill_diagonal(alike, 1)
    return np.log(ppg @ alike + np.float32(P["floor"]))


def align_words(
    ppg: Ppg, words: Sequence[Sequence[Sequence[Sounds]]], spellings: Sequence[str] = ()
) -> list[Segment]:
    """Each word has one or more pronunciations, and a pause may follow it."""
    graph = _Graph()
    after = graph.add([], SILENT, 1)
    for number, (ways, spelling) in enumerate(itertools.zip_longest(words, spellings)):
        before, after = graph.add_pause(after, P["pausec"]) if number else after, []
        for first, *rest in ways:
            end = graph.add_syllable(before, first._replace(starts_word=True), word=spelling or "")
            for sounds in rest:
                end = graph.add_syllable(end, sounds)
            after += end
    graph.add(after, SILENT, 1)
    classes = np.array([unit.phone for unit in graph.units])[graph.unit_of_state]
    heard = _log_likelihoods(ppg, doubt=P["mix"])
    return graph.segments(lambda frames, states: heard[frames, classes[states]], len(ppg))


def _held_over(sounds: Sequence[Sequence[Sounds]]) -> list[list[Sounds]]:
    """A melisma's later notes repeat the vowel, and its last one gets the coda."""
    by_note: list[list[Sounds]] = []
    for own in sounds:
        if not own:
            held = by_note[-1][-1]
            by_note[-1][-1] = held._replace(coda=())
            own = [held._replace(onset=(), starts_word=False)]
        by_note.append(list(own))
    return by_note


def align_notes(
    ppg: Ppg, notes: Sequence[SungNote], sounds: Sequence[Sequence[Sounds]], fit: MelodyFit
) -> list[Segment]:
    """The `sounds` of each note, guided by its pitch and by its place in the `fit`.

    Each phone has the pitch of the note that it is sung on, moved to where it was sung.
    A pause has none if the score has a rest there, and else that of the note before it.
    """
    graph = _Graph()
    after, spans_s = graph.add([], SILENT, 1), [(0.0, 0.0)]
    for number, (note, own) in enumerate(zip(notes, _held_over(sounds), strict=True)):
        start_s, end_s = fit.edges_s[number : number + 2]
        pitch, printed = note.pitch + fit.semitones, [each.text for each in note.syllables]
        for place, syllable in enumerate(own):
            marks, word = phones.NOTE_START * (place == 0), " ".join(printed) * (place == 0)
            after = graph.add_syllable(after, syllable, pitch=pitch, marks=marks, word=word)
        spans_s += [(start_s, end_s)] * (len(graph.units) - len(spans_s)) + [(end_s, end_s)]
        if number + 1 == len(notes):
            graph.add(after, SILENT, 1)
        elif notes[number + 1].onset_s > note.offset_s + 0.01:
            after = graph.add_pause(after, 0)
        else:
            after = graph.add_pause(after, P["gap"], pitch)
    own_units = graph.unit_of_state
    classes, marks, pitches = np.array([unit[2:5] for unit in graph.units])[own_units].T
    starts_s, ends_s = np.array(spans_s)[own_units].T
    is_held = np.isin(classes, VOWELS) | (marks & phones.NOTE_START > 0)
    heard = _log_likelihoods(ppg, doubt=P["smix"])
    heard[:, SILENT] -= P["sil"] * ~np.isnan(fit.sung)
    brevity = P["cons"] * (~is_held & (classes != SILENT))

    def scores(frames: slice, states: slice) -> np.ndarray:
        at_s = fit.position_s[frames, None]
        away_s = np.maximum(np.maximum(starts_s[states] - at_s, at_s - ends_s[states]), 0)
        off = np.clip(np.abs(fit.sung[frames, None] - pitches[states]) - 0.3, 0, 1)
        off = np.where(is_held[states], np.nan_to_num(off, nan=P["unv"]), P["cp"])
        guided = P["time"] * away_s + P["pitch"] * off + brevity[states]
        return heard[frames, classes[states]] - guided

    return graph.segments(scores, len(ppg))
