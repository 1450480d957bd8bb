"""Scores and times `unisynth sing`.

    pip install praat-parselmouth
    python benchmarks/sing.py SCORE... --voice REF... [--keep FOLDER]
    python benchmarks/sing.py SCORE --voice REF --speed

The scores take the voices in turn. Praat measures the pitch. Vowel onsets are found in the audio by
the forced aligner, which is told the words of each phrase and nothing of their timing; and, after a
voiceless consonant, by where Praat hears the voice begin.
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import parselmouth
import soundfile
from transcribe import print_header, print_row, run_command

import unisynth_jax
from unisynth_jax.audio import mel as mels
from unisynth_jax.features.pitch import semitones
from unisynth_jax.features.word_alignment import align_words
from unisynth_jax.scores.pronouncing import pronounce_line
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.songs import Line
from unisynth_jax.scores.tokens import VOWELS

VOICELESS = ("CH", "F", "K", "P", "S", "SH", "T", "TH")
SHORTEST_NOTE_S, PHRASE_GAP_S = 0.15, 1.0


def pitch_errors_cents(line: Line, shift: int, times_s: np.ndarray, f0_hz: np.ndarray) -> list:
    """A note with no voiced frame is infinitely wrong."""
    errors = []
    for note in line.notes:
        if note.offset_s - note.onset_s > SHORTEST_NOTE_S:
            own = f0_hz[(times_s >= note.onset_s) & (times_s < note.offset_s) & (f0_hz > 0)]
            sung = np.median(semitones(own)) if len(own) else np.inf
            errors.append(100 * abs(sung - note.pitch - shift))
    return errors


def vowel_errors_ms(line: Line, ppg: np.ndarray) -> list:
    sounds, errors = pronounce_line(line, None)[0], []
    gaps = [b.onset_s - a.offset_s for a, b in itertools.pairwise(line.notes)]
    cuts = [i for i, gap in enumerate(gaps, 1) if gap > PHRASE_GAP_S and sounds[i]]
    for first, last in itertools.pairwise([0, *cuts, len(sounds)]):
        notes, own = line.notes[first:last], sounds[first:last]
        start = max(mels.frames_in(notes[0].onset_s - PHRASE_GAP_S / 2), 0)
        stop = mels.frames_in(notes[-1].offset_s + PHRASE_GAP_S / 2)
        found = align_words(ppg[start:stop], [[[each]] for each in itertools.chain(*own)])
        onsets = iter(start + each.start for each in found if each.phone in VOWELS)
        for note, syllables in zip(notes, own, strict=True):
            for frame in list(itertools.islice(onsets, len(syllables)))[:1]:
                errors.append(1000 * abs(frame / mels.FRAME_RATE_HZ - note.onset_s))
    return errors


def voicing_errors_ms(line: Line, times_s: np.ndarray, f0_hz: np.ndarray) -> list:
    begins_s = times_s[1:][np.diff(f0_hz > 0) & (f0_hz[1:] > 0)]
    return [
        1000 * np.abs(begins_s - note.onset_s).min()
        for note, own in zip(line.notes, pronounce_line(line, None)[0], strict=True)
        if own and own[0].onset[-1:] and own[0].onset[-1] in VOICELESS
    ]


def figures(cents: list, vowel_ms: list, voicing_ms: list) -> list[str]:
    onsets = (f"{np.median(each):.0f}" for each in (vowel_ms, voicing_ms))
    return [str(len(cents)), f"{np.mean(np.array(cents) <= 50):.3f}", *onsets]


def score_all(paths: list[Path], voices: list[Path], folder: Path) -> None:
    measures = "Notes", "Within 50 cents", "Vowel onset, ms", "Voice onset, ms"
    print_header("Score", "Seconds", "Off the score's, ms", "Semitones", *measures)
    pooled = [], [], []
    for path, voice in zip(paths, itertools.cycle(voices)):
        song, output = read_song(path), folder / f"{path.stem}.wav"
        shift = unisynth_jax.sing(path, voice, output, overwrite=True).semitones
        pitch = parselmouth.Sound(str(output)).to_pitch(0.005, 70, 1100)
        track, (line,) = (pitch.xs(), pitch.selected_array["frequency"]), song.lines
        errors = (
            pitch_errors_cents(line, shift, *track),
            vowel_errors_ms(line, unisynth_jax.extract_features(output).ppg),
            voicing_errors_ms(line, *track),
        )
        for total, own in zip(pooled, errors, strict=True):
            total += own
        off_ms = 1000 * abs(soundfile.info(output).duration - song.seconds)
        print_row(path.stem, round(song.seconds), f"{off_ms:.2f}", shift, *figures(*errors))
    print_row("All", "", "", "", *figures(*pooled))


def time_one(path: Path, voice: Path, folder: Path) -> None:
    output = folder / "timed.wav"
    command = sys.executable, "-m", "unisynth_jax", "sing", path, "--voice", voice, "-o", output
    print_header("Work", "Audio, s", "Seconds", "Times real time")

    def row(name: str, seconds: float) -> None:
        made_s = soundfile.info(output).duration
        print_row(name, round(made_s), f"{seconds:.1f}", f"{made_s / seconds:.0f}")

    for name in ("The command, first", "The command, again"):
        row(name, run_command(*command, "--overwrite")[0])
    unisynth_jax.sing(path, voice, output, with_accompaniment=True, overwrite=True)
    for options in (
        {},
        *({"tempo": tempo} for tempo in (200, 20)),
        {"with_accompaniment": True},
        {"choir": 4},
    ):
        began = time.perf_counter()
        unisynth_jax.sing(path, voice, output, overwrite=True, **options)
        row(f"Warm {options or ''}", time.perf_counter() - began)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", nargs="+", type=Path, metavar="SCORE")
    parser.add_argument("--voice", nargs="+", required=True, type=Path, metavar="REF")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the audio")
    parser.add_argument("--speed", action="store_true", help="time the first score instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.speed:
            time_one(options.scores[0], options.voice[0], Path(scratch))
        else:
            score_all(options.scores, options.voice, options.keep or Path(scratch))
