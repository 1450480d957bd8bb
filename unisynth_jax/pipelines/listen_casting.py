"""Who is heard in a listening test: the systems' outputs, and the sounds made to go with them."""

import dataclasses
import functools
import os
import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.reading import Recording, read_recording, recording_from_array
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening import stimuli
from unisynth_jax.evaluation.listening.design import HIDDEN_REFERENCE, Aspect, Kind, Trial
from unisynth_jax.evaluation.listening.stimuli import Stimulus, read_stimulus
from unisynth_jax.evaluation.listening.techniques import find_candidates
from unisynth_jax.evaluation.listening.trials import trials_of
from unisynth_jax.evaluation.outputs import OutputFolder, system_names
from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.resynth import resynth_array
from unisynth_jax.pipelines.voice import real_recordings
from unisynth_jax.store import voice_file

LOW_PASS_ANCHOR = "low-pass anchor"
INCLUDED = {"source": "source recording", "vocoded": "vocoded source"}


class LeftOut(Exception):
    """A clip that not every system can be heard on. The message names the file and the cause."""


def name_folders(
    folders: Sequence[PathLike], *, reference: PathLike | None, anchor: PathLike | None
) -> dict[str, Path]:
    """By the names that the report uses. An anchor or a reference may be among `folders` too."""
    roles = {os.path.realpath(each) for each in (reference, anchor) if each}
    others = [Path(each) for each in folders if os.path.realpath(each) not in roles]
    named = system_names([*others, *([Path(anchor)] if anchor else [])])
    for name in named.keys() & {HIDDEN_REFERENCE, LOW_PASS_ANCHOR, *INCLUDED.values()}:
        raise UnisynthError(f"{named[name]}: the report needs this name; rename the folder")
    if anchor:
        name, folder = named.popitem()
        named[f"{name} (anchor)"] = folder
    return ({HIDDEN_REFERENCE: Path(reference)} if reference else {}) | named


def name_baseline(against: PathLike, folders: Mapping[str, Path]) -> str:
    """The system that `against` means: one of `folders`, or else one of `INCLUDED`."""
    for name, folder in folders.items():
        if os.path.realpath(folder) == os.path.realpath(against):
            return name
    if name := INCLUDED.get(os.fspath(against), ""):
        return name
    raise UnisynthError(f"against: expected source, vocoded or one of the folders, not {against}")


def _audible(path: Path) -> Stimulus:
    if (stimulus := read_stimulus(path)).is_silent:
        raise LeftOut(f"{path} is silent")
    return stimulus


@dataclasses.dataclass
class Casting:
    """`systems` are in the report's order. Those that are not in `folders` are made here."""

    kind: Kind
    aspects: tuple[Aspect, ...]
    systems: tuple[str, ...]
    folders: Mapping[str, Path]
    names: Sequence[str]
    techniques: Sequence[str]
    against: str | None
    model: PathLike | None
    vocoder: PathLike | None
    seed: int

    def __post_init__(self) -> None:
        self._outputs = {name: OutputFolder(at, self.names) for name, at in self.folders.items()}
        self._recordings = functools.cache(lambda path: real_recordings([path]))

    def files_of(self, pair: Pair) -> dict[str, Path]:
        files = {}
        for system, outputs in self._outputs.items():
            if not (file := outputs.find(pair.name)):
                raise LeftOut(f"{self.folders[system] / pair.name}.wav is missing")
            files[system] = file
        return files

    def _versions(self, pair: Pair) -> dict[str, Stimulus]:
        versions = {system: _audible(file) for system, file in self.files_of(pair).items()}
        for system in (each for each in self.systems if each not in versions):
            if system == LOW_PASS_ANCHOR:
                versions[system] = stimuli.low_passed(versions[HIDDEN_REFERENCE])
            elif system == INCLUDED["source"]:
                versions[system] = _audible(pair.source)
            else:
                vocoded = resynth_array(
                    *_audible(pair.source), model=self.model, vocoder=self.vocoder, seed=self.seed
                )
                versions[system] = Stimulus(vocoded.samples, vocoded.rate_hz)
        return {system: versions[system] for system in self.systems}

    def _excerpts(self, pair: Pair, rng: random.Random) -> list[Stimulus]:
        """`check` is the fairer test, since no system was given it."""
        performer = pair.check or pair.voice
        if not (excerpts := stimuli.draw_excerpts(self._recordings(performer), rng, _read_voice)):
            raise UnisynthError(f"{performer}: holds no recording of a real voice")
        return excerpts

    def trials(self, pair: Pair, store: Callable[[Stimulus], str]) -> list[Trial]:
        rng = random.Random(f"{self.seed} {pair.name}")
        technique, candidates = None, {}
        if self.kind == "technique":
            technique, recordings = find_candidates(
                pair.source, pair.voice, self.techniques, self._recordings
            )
            candidates = {name: _audible(rng.choice(files)) for name, files in recordings.items()}
        return trials_of(
            self.kind,
            pair.name,
            self._versions(pair),
            excerpts=self._excerpts(pair, rng) if "similarity" in self.aspects else [],
            candidates=candidates,
            technique=technique,
            against=self.against,
            store=store,
        )


def _read_voice(path: Path) -> Recording:
    if path.suffix.lower() == voice_file.SUFFIX:
        return recording_from_array(voice_file.read_voice(path).audio, mels.RATE_HZ, str(path))
    return read_recording(path)
