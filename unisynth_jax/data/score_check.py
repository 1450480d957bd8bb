"""The data check: whether each clip of singing has the pitches of its score."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from etils import epath

from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.data.clip_songs import read_lines
from unisynth_jax.data.layouts import Clip
from unisynth_jax.data.score_findings import Finding, plot_path, read_findings, write_findings
from unisynth_jax.data.score_plot import draw_fit
from unisynth_jax.data.survey import mark_of
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.melody_fit import best_line
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.store.locations import readable, writable


def _counted(count: int, unit: str) -> str:
    return f"{abs(count)} {unit}{'s' * (abs(count) > 1)} {'above' if count > 0 else 'below'}"


def _described(semitones: int) -> str:
    """The nearest whole octaves are told apart, since a man often reads a treble clef."""
    octaves = round(semitones / 12)
    parts = ((semitones - 12 * octaves, "semitone"), (octaves, "octave"))
    return f"sung {' and '.join(_counted(*part) for part in parts if part[0])} its score"


def _check(root: epath.Path, folder: epath.Path, clip: Clip, mark: str) -> Finding:
    plot_path(folder, clip.path).unlink(missing_ok=True)
    try:
        score, lines = read_lines(root, clip, wordless=True)
        with readable(root / clip.path) as file:
            recording = read_recording(file)
    except UnisynthError as error:
        return Finding("unreadable", mark, f"not checked: {error}")
    phrases = Phrases.find(at_mel_rate(recording, *plan_channels(recording, "mix")))
    _, fit = best_line(track_pitch(phrases.audio).f0_hz, lines)
    if not fit.matches:
        verdict, detail = "mismatched", f"does not match {score}: {fit.complaint}"
    elif fit.semitones:
        verdict, detail = (
            "transposed" if fit.semitones % 12 else "octave",
            _described(fit.semitones),
        )
    else:
        verdict, detail = "matches", ""
    finding = Finding(verdict, mark, detail, fit.semitones, round(fit.agreement, 3))
    if finding.has_plot:
        with writable(plot_path(folder, clip.path)) as file:
            draw_fit(file, fit, phrases.places, title=f"{clip.path}: {detail}")
    return finding


def check_scores(root: epath.Path, clips: Sequence[Clip], folder: epath.Path) -> None:
    """Brings the findings in `folder` up to date. Only clips whose files changed are heard."""
    before, scored = read_findings(folder), [clip for clip in clips if clip.songs]

    def current(clip: Clip) -> Finding:
        mark, known = mark_of(root, (clip.path, *clip.songs)), before.get(clip.path)
        return known if known and known.mark == mark else _check(root, folder, clip, mark)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        now = dict(zip((clip.path for clip in scored), pool.map(current, scored), strict=True))
    for gone in before.keys() - now.keys():
        plot_path(folder, gone).unlink(missing_ok=True)
    if now != before:
        write_findings(folder, now)
