"""The figures of docs/aligning.md.

python benchmarks/alignment.py speech LIBRISPEECH_ALIGNED    boundaries of a held-out speaker
python benchmarks/alignment.py singing PJS                   boundaries and the data check
"""

import argparse
import collections
import difflib
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from etils import epath

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.data.clip_songs import read_lines
from unisynth_jax.data.label_files import read_hts, read_textgrid
from unisynth_jax.data.layouts import Clip, list_corpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Aligned, Segment
from unisynth_jax.features.melody_fit import fit_melody
from unisynth_jax.features.note_alignment import align_line
from unisynth_jax.features.word_alignment import align_text
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.scores.tokens import SILENCE
from unisynth_jax.store.locations import locate
from unisynth_jax.training.loop import seeded, train
from unisynth_jax.training.optimiser import TrainConfig

_FIT_MINUTES_PER_SPEAKER = 5
_SHIFTS = (-12, -10, -5, -2, -1, 1, 3, 7, 12, 14)


class _Heard(NamedTuple):
    clip: Clip
    phrases: Phrases
    content: np.ndarray
    labels: list[Segment]


def _hear(system: System, root: epath.Path, clip: Clip) -> _Heard:
    recording = read_recording(root / clip.path)
    phrases = Phrases.find(at_mel_rate(recording, *plan_channels(recording, "mix")))
    content = np.concatenate(list(system.content_extractor.extract(phrases.audio, phrases.active)))
    if clip.alignment:
        return _Heard(clip, phrases, content, read_textgrid(root / clip.alignment, None))
    path = root / clip.hts[0]
    return _Heard(clip, phrases, content, read_hts(path, path.read_text(), None))


def _errors_ms(heard: _Heard, found: list[Segment]) -> Iterator[float]:
    """Of each labelled phone's start, and its end before a pause; infinite if it has no partner."""
    places = np.append(heard.phrases.places, heard.phrases.places[-1] + 1)
    wanted, found = ([s for s in each if s.phone > SILENCE] for each in (heard.labels, found))
    starts = {each.start for each in wanted}
    matcher = difflib.SequenceMatcher(
        None, [each.phone for each in wanted], [each.phone for each in found], autojunk=False
    )
    for _, first, last, own_first, own_last in matcher.get_opcodes():
        for label, own in zip(wanted[first:last], itertools.count(own_first)):
            errors = np.full(2, np.inf)
            if last - first == own_last - own_first:
                errors = places[[found[own].start, found[own].stop]] - [label.start, label.stop]
            yield from np.abs(errors[: 1 + (label.stop not in starts)]) * 1000 / mels.FRAME_RATE_HZ


def _or_none(align: Callable[..., list[Segment]], *arguments: object) -> list[Segment]:
    try:
        return align(*arguments)
    except UnisynthError:
        return []


def _show(name: str, clips: list[_Heard], results: list[list[Segment]]) -> None:
    """The boundaries of a refused clip all count as misses."""
    errors = np.concatenate([list(_errors_ms(*pair)) for pair in zip(clips, results, strict=True)])
    shares = ", ".join(f"{np.mean(errors <= ms):.1%} within {ms} ms" for ms in (30, 50, 100))
    print(
        f"{name}: {shares}; {len(errors)} boundaries; {results.count([])} of {len(clips)} refused"
    )


def _show_wrong(name: str, results: list[list[Segment]]) -> None:
    print(f"{name}: {results.count([])} of {len(results)} refused")


def _fitted_head(system: System, clips: list[_Heard]) -> dict:
    """With the starter's recipe, but on the recorded voices alone."""
    frames = [Aligned.of(each.labels, each.phrases.places[-1] + 1) for each in clips]
    classes = np.concatenate(
        [own.phones[each.phrases.places.clip(0)] for own, each in zip(frames, clips, strict=True)]
    ).astype(np.int32)
    content, (labelled,) = (
        np.concatenate([each.content for each in clips]),
        np.nonzero(classes >= 0),
    )

    def batch(rng: np.random.Generator) -> dict[str, np.ndarray]:
        rows = rng.choice(labelled, 1024)
        return {"content": content[rows], "phones": classes[rows]}

    config = TrainConfig(steps=3000, learning_rate=3e-3, save_every=3000, report_every=3000)
    with tempfile.TemporaryDirectory() as folder:
        state = train(system.config.phone_head, config, seeded(batch, 0), model_dir=folder)
    return jax.device_get(state.params)


def speech(root: epath.Path) -> None:
    """The last speaker is held out."""
    system, clips = load_system(None), list_corpus(root).clips
    held_out, minutes = clips[-1].performer, collections.defaultdict[str, float](float)
    fitted, tested = list[_Heard](), list[_Heard]()
    for clip in clips:
        if clip.performer == held_out:
            tested.append(_hear(system, root, clip))
        elif minutes[clip.performer] < _FIT_MINUTES_PER_SPEAKER:
            fitted.append(_hear(system, root, clip))
            minutes[clip.performer] += len(fitted[-1].content) / mels.FRAME_RATE_HZ / 60
    texts = [each.clip.text for each in tested]
    heads = {"shipped": system.features["phone_head"], "held-out": _fitted_head(system, fitted)}
    for name, head in heads.items():
        ppgs = [system.config.phone_head.posteriors(head, each.content) for each in tested]
        found = [_or_none(align_text, *pair) for pair in zip(ppgs, texts, strict=True)]
        _show(f"speaker {held_out}, {name} head", tested, found)
    start_s, whole = time.process_time(), np.concatenate(ppgs)
    joined = Aligned.of(align_text(whole, " ".join(texts), checked=False), len(whole))
    apart = Aligned.join([Aligned.of(own, len(ppg)) for own, ppg in zip(found, ppgs, strict=True)])
    print(
        f"as one clip of {len(whole) / mels.FRAME_RATE_HZ / 60:.1f} minutes: "
        f"{np.mean((joined.phones == apart.phones)[apart.phones >= 0]):.1%} of frames the same, "
        f"{time.process_time() - start_s:.1f} s of processor time"
    )
    wrong = {
        "another clip's text": [texts[number - 1] for number in range(len(texts))],
        "last quarter missing": [" ".join(w[: len(w) * 3 // 4]) for w in map(str.split, texts)],
        "four words added": [f"{text} but nobody said this" for text in texts],
    }
    for name, own in wrong.items():
        _show_wrong(name, [_or_none(align_text, *pair) for pair in zip(ppgs, own, strict=True)])


def singing(root: epath.Path) -> None:
    """The second half of the songs; the first set the aligner's costs and the check's limit."""
    system, clips = load_system(None), list_corpus(root).clips
    songs = [_hear(system, root, clip) for clip in clips[len(clips) // 2 :]]
    lines = [read_lines(root, each.clip)[1][0] for each in songs]
    ppgs = [system.posteriors(each.content) for each in songs]
    tracks = [system.track_pitch(each.phrases.audio).f0_hz for each in songs]
    fits = [fit_melody(f0_hz, line.notes) for f0_hz, line in zip(tracks, lines, strict=True)]
    _show("score", songs, [_or_none(align_line, *e) for e in zip(ppgs, lines, fits, strict=True)])
    texts = [each.clip.text for each in songs]
    _show("text alone", songs, [_or_none(align_text, *e) for e in zip(ppgs, texts, strict=True)])

    for song, fit in zip(songs, fits, strict=True):
        if fit.semitones or not fit.matches:
            print(
                f"as published: {song.clip.path} {fit.semitones:+d}, agreement {fit.agreement:.2f}"
            )
    print(f"as published: least agreement {min(fit.agreement for fit in fits):.2f}")
    hits = 0
    for shift, (f0_hz, line, fit) in zip(
        itertools.cycle(_SHIFTS), zip(tracks, lines, fits, strict=True)
    ):
        moved = fit_melody(f0_hz, [note._replace(pitch=note.pitch - shift) for note in line.notes])
        hits += moved.matches and moved.semitones == fit.semitones + shift
    print(f"transposed: {hits} of {len(songs)} named with the right interval")
    swapped = [
        fit_melody(f0_hz, lines[number - step].notes)
        for number, f0_hz in enumerate(tracks)
        for step in range(1, 6)
    ]
    print(
        f"swapped: {sum(not fit.matches for fit in swapped)} of {len(swapped)} named; "
        f"most agreement {max(fit.agreement for fit in swapped):.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=("speech", "singing"))
    parser.add_argument("corpus", type=locate)
    options = parser.parse_args()
    {"speech": speech, "singing": singing}[options.figure](options.corpus)
