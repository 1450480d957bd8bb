"""`unisynth features`: the conditions that a model hears in a recording, saved and drawn."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.atomic import replacing
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.phrases import Phrases, runs_of, spread_evenly
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion.windows import Window
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import crepe, spectra
from unisynth_jax.features.analysis import Analysis
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.features.recogniser import PhoneRecogniser
from unisynth_jax.features.reference import Bank, Profile
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.pipelines.rendering import Advance, Part, find_parts
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.voice import LONGEST_S
from unisynth_jax.scores.phones import PHONES, SILENCE
from unisynth_jax.store.features_file import SUFFIX, Features, write_features

_SWIFT = "swift"
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_BLOCK_FRAMES = 2048
_CREPE_SHARE_OF_WORK = 0.5
_RECOGNISER_SHARE_OF_REST = 0.7


class _Posteriorgram(NamedTuple):
    """On the phrases' timeline. `pause` is the column that stands for the pauses between them."""

    phones: tuple[str, ...]
    pause: int
    read: Callable[[Window], Float[Array | np.ndarray, "frames phones"]]


def _check_options(pitch: PathLike | None, viterbi: bool, system: System) -> None:
    if pitch is not None and pitch not in (_SWIFT, *crepe.NAMES) and not os.path.isfile(pitch):
        raise UnisynthError(
            f"pitch: expected {', '.join((_SWIFT, *crepe.NAMES))} or a file of CREPE's weights, "
            f"not {os.fspath(pitch)!r}"
        )
    if viterbi and (pitch == _SWIFT or (pitch is None and not system.config.paper)):
        raise UnisynthError("viterbi: is one of CREPE's decoders, so choose CREPE with --pitch")


def _track(
    system: System, phrases: Phrases, pitch: PathLike | None, viterbi: bool, advance: Advance
) -> Pitch:
    if pitch is None and system.paper:
        return system.paper.crepe.track(phrases.audio, viterbi=viterbi, advance=advance)
    if pitch is None or pitch == _SWIFT:
        return track_pitch(phrases.audio)
    return crepe.Crepe(crepe.weights_file(pitch)).track(
        phrases.audio, viterbi=viterbi, advance=advance
    )


def _performer(system: System, part: Part, analysis: Analysis) -> Float[np.ndarray, " performer"]:
    """From as much of the recording as a reference would keep."""
    kept = spread_evenly(len(part.phrases), most_frames=mels.frames_in(LONGEST_S))
    pieces = [Window(kept[run][0], kept[run][-1] + 1) for run in runs_of(kept)]
    if system.paper:
        hop, audio = mels.HOP_SAMPLES, part.phrases.audio
        samples = (audio.read(w.start * hop, w.stop * hop) for w in pieces)
        return system.paper.trill.performer(Spool.from_blocks(samples))
    measured = [(analysis.conditions(w, system.posteriors), w.cut(part.mel)) for w in pieces]
    conditions, mel = jax.tree.map(lambda *rows: np.concatenate(rows), *measured)
    active = part.phrases.active[kept]
    bank = Bank.of(
        conditions,
        mel=mel,
        envelope=spectra.envelope_of(mel, conditions.f0_hz),
        filled_bands=spectra.filled_bands(mel, active if active.any() else ~active),
        active=active,
    )
    return Profile(bank, system.features["average_voice"]).performer


def _with_pauses(
    system: System, part: Part, analysis: Analysis, posteriorgram: _Posteriorgram
) -> Features:
    """Phrases go back to their places in the recording, with silence between them."""
    places, frames = part.phrases.places, mels.frame_count(len(part.audio))
    f0_hz, periodicity = np.zeros((2, frames), np.float32)
    silence = (np.arange(len(posteriorgram.phones)) == posteriorgram.pause).astype(np.float32)
    inside = (places >= 0) & (places < frames)
    f0_hz[places[inside]] = analysis.pitch.f0_hz[inside]
    periodicity[places[inside]] = analysis.pitch.periodicity[inside]

    def ppg_blocks() -> Iterator[np.ndarray]:
        for start in range(0, frames, _BLOCK_FRAMES):
            block = np.tile(silence, (min(_BLOCK_FRAMES, frames - start), 1))
            first, last = np.searchsorted(places, [start, start + len(block)])
            if first < last:
                block[places[first:last] - start] = posteriorgram.read(Window(first, last))
            yield block

    ppg = Spool.from_blocks(ppg_blocks(), silence.shape)
    times_s, performer = mels.centres_s(np.arange(frames)), _performer(system, part, analysis)
    return Features(times_s, f0_hz, periodicity, ppg, posteriorgram.phones, performer)


def extract_features(
    source: PathLike,
    output: PathLike | None = None,
    *,
    plot: PathLike | None = None,
    pitch: PathLike | None = None,
    viterbi: bool = False,
    ppg: PathLike | None = None,
    model: PathLike | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Features:
    """Measures one recording, with its channels mixed. `unisynth_jax.features(...)` calls this.

    Args:
        source: An audio file.
        output: A path that ends in `.npz`, if the result is to be saved.
        plot: A path that ends in `.png`, `.svg` or `.pdf`, if it is to be drawn.
        pitch: "swift", "crepe-CAPACITY", or one of CREPE's `.h5` or `.h5.bz2` files; the model's
            own by default.
        viterbi: Whether CREPE takes the smoothest path, and not each frame's own peak.
        ppg: A wav2vec2 CTC model, by hub name or folder, that gives the PPG in the model's place.
        model: The saved model whose extractors measure it; the starter by default.
        overwrite: Whether an existing output may be replaced. An input never may.
        progress: Called with the share that is done.
    """
    system, done = load_system(model), 0.0
    _check_options(pitch, viterbi, system)
    if os.path.isdir(source):
        raise UnisynthError(f"{source}: is a folder; features takes one audio file")
    for path, suffixes in ((output, (SUFFIX,)), (plot, _PLOT_SUFFIXES)):
        if path is not None:
            if Path(path).suffix.lower() not in suffixes:
                raise UnisynthError(f"{path}: the name must end in {' or '.join(suffixes)}")
            weights = [pitch] if pitch and os.path.isfile(pitch) else []
            check_output(path, overwrite=overwrite, inputs=[source, *weights])
    (part,) = find_parts(read_recording(source), "mix")
    if part.phrases.is_silent:
        raise UnisynthError(f"{source}: is silent")
    recogniser = None if ppg is None else PhoneRecogniser(ppg)
    extractor = system.content_extractor

    def advance(share: float) -> None:
        nonlocal done
        done += share
        if progress:
            progress(min(done, 1))

    tracked = _track(
        system, part.phrases, pitch, viterbi, lambda s: advance(_CREPE_SHARE_OF_WORK * s)
    )
    phrases = part.phrases.with_soft_notes_lifted(tracked.tonal)
    part, rest = Part(part.recording, part.track, part.audio, phrases), 1 - done
    recogniser_share = rest * _RECOGNISER_SHARE_OF_REST if recogniser else 0

    def collect(blocks: Iterator[np.ndarray], spool: Spool, share: float) -> Spool:
        for block in blocks:
            spool.append(block)
            advance(share * len(block) / len(phrases))
        return spool

    content = collect(
        extractor.extract(phrases.audio, phrases.active),
        Spool((extractor.channels,), np.float16),
        rest - recogniser_share,
    )
    analysis = Analysis.of(tracked, phrases.levels_db, content, active=phrases.active)
    if recogniser:
        blocks = recogniser.posteriors(phrases.audio, phrases.active)
        heard = collect(blocks, Spool((len(recogniser.phones),)), recogniser_share)
        posteriorgram = _Posteriorgram(recogniser.phones, recogniser.blank, lambda w: w.cut(heard))
    else:
        own = system.paper.recogniser if system.paper else None
        phones, pause = (own.phones, own.blank) if own else (PHONES, PHONES.index(SILENCE))
        posteriorgram = _Posteriorgram(
            phones, pause, lambda w: analysis.conditions(w, system.posteriors).ppg
        )
    features = _with_pauses(system, part, analysis, posteriorgram)

    # Neither file appears unless both are whole.
    with contextlib.ExitStack() as renames:
        if output is not None:
            write_features(renames.enter_context(replacing(output)), features)
        if plot is not None:
            # Matplotlib takes most of a second to load.
            from unisynth_jax.pipelines.feature_plot import draw_features

            temporary = renames.enter_context(replacing(plot))
            draw_features(temporary, features, part.audio, title=Path(source).name)
    return features
