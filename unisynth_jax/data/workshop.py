"""Analysed takes in a work folder, where a stopped run or another machine finds them."""

import dataclasses
import functools
import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from unisynth_jax import runtime
from unisynth_jax.audio.spool import Spool
from unisynth_jax.data.aligning import align_clip
from unisynth_jax.data.measuring import Heard, NoVoiceError, rng_for
from unisynth_jax.data.music_records import record_music
from unisynth_jax.data.prepared import EXTRACTORS_NAME, MUSIC, Kind
from unisynth_jax.data.records import ALIGNED, record_take
from unisynth_jax.data.splits import TRAIN, Bundle
from unisynth_jax.data.stems import read_stem
from unisynth_jax.data.takes import Isolate, Take, read_music_takes, read_takes
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import trill
from unisynth_jax.features.separation import Demucs
from unisynth_jax.models.system import System
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.scores.notes import Notes
from unisynth_jax.store.locations import readable, writable
from unisynth_jax.store.notes import Note, read_note, write_note
from unisynth_jax.store.tensors import read_tensors, write_tensors

_loading = threading.Lock()


def _as_text(name: str) -> str:
    """A file's name need not be UTF-8, but a label must."""
    return os.fsencode(name).decode(errors="backslashreplace")


@dataclasses.dataclass(frozen=True)
class Workshop:
    """Small enough to send to a Beam worker. One training take in `sing_every` is also sung.

    The vocal of a mix comes from the folder of `stems`, or from `demucs`, if either is named.
    Music with no score is labelled by `transcriber`, or else by the shipped one.
    """

    root: str
    folder: str
    kind: Kind
    sing_every: int
    stems: str = ""
    demucs: str = ""
    transcriber: str = ""
    align: bool = False
    language: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @functools.cached_property
    def _system(self) -> System:
        runtime.keep_compilations()
        with readable(epath.Path(self.folder, EXTRACTORS_NAME)) as file:
            system = System.load_untrained(file)
        if system.config.paper:  # `prepare` has run it already, before it wrote that file.
            trill.trust(system.features["performer"])
        return system

    @functools.cached_property
    def _separator(self) -> Demucs:
        return Demucs(self.demucs)

    @functools.cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber.load(Path(self.transcriber)) if self.transcriber else Transcriber.load()

    def _transcribe(self, audio: Spool) -> Notes:
        with _loading:
            transcriber = self._transcriber
        return transcriber.transcribe(audio)

    def reuse(self, system: System, separator: Demucs | None) -> None:
        """Takes over what this process has loaded already. A Beam worker loads its own."""
        vars(self).update(_system=system, _separator=separator)

    def _isolate(self) -> Isolate | None:
        if self.stems:
            return functools.partial(read_stem, epath.Path(self.stems))
        if not self.demucs:
            return None
        with _loading:
            separator = self._separator
        return lambda path, mix: separator.vocal(mix)

    def _path(self, bundle: Bundle, name: str) -> epath.Path:
        return epath.Path(self.folder, "bundles", str(bundle.number), name)

    def _loaded(self) -> System:
        with _loading:
            _ = self.kind != "instrumental" and self._system.content_extractor
            return self._system

    def _save(self, path: epath.Path, take: Take, *, sung: bool) -> None:
        system = self._loaded()
        if sung:
            take = Heard(take, track=system.track_pitch).sung()
        rng = rng_for(f"{take.name} hints")
        if self.kind in MUSIC:
            record = record_music(take, system, rng, kind=self.kind)
        else:
            record = record_take(take, system, rng)
        kept = {
            "audio": take.audio.astype(np.float16),
            "places": take.places,
            "phones": take.phones,
        }
        if take.aligned:
            kept |= {name: getattr(take.aligned, name) for name in ALIGNED}
        excerpts = json.dumps(
            [each._asdict() | {"path": _as_text(each.path)} for each in take.excerpts]
        )
        with writable(path) as file:
            write_tensors(file, record | kept, {"excerpts": excerpts})

    def analyse(self, bundle: Bundle, done: Callable[[Take], None] = lambda take: None) -> Note:
        """Makes the takes that are missing. The note lists all `takes`, and what was `skipped`."""
        if (path := self._path(bundle, "done.json")).exists():
            return read_note(path)
        takes, skipped, root = [], list[UnisynthError](), epath.Path(self.root)
        if self.kind in MUSIC:
            found = read_music_takes(
                root, bundle.clips, skipped.append, self._transcribe, self._isolate()
            )
        else:
            align = functools.partial(align_clip, root, self._loaded(), self.language)
            found = read_takes(root, bundle.clips, skipped.append, align if self.align else None)
        for number, take in enumerate(found):
            sings = self.sing_every and rng_for(take.name).integers(self.sing_every) == 0
            for sung in (False, True) if sings and bundle.split == TRAIN else (False,):
                name = f"{number}{'-sung' * sung}.safetensors"
                try:
                    if not self._path(bundle, name).exists():
                        self._save(self._path(bundle, name), take, sung=sung)
                except NoVoiceError as error:
                    for excerpt in () if sung else take.excerpts:
                        part = "" if excerpt.share == 1 else "a part of it "
                        skipped.append(NoVoiceError(f"{root / excerpt.path}: {part}{error}"))
                    break
                takes.append({"file": name, "sung": sung, "frames": len(take)})
                if take.labels and take.labels.model_labelled:
                    takes[-1]["model_labelled"] = _as_text(take.excerpts[0].path)
            done(take)
        note = {"takes": takes, "skipped": list(dict.fromkeys(map(str, skipped)))}
        write_note(path, note)
        return note

    def examples(self, bundle: Bundle) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each take with its key, as the TFDS builder wants them."""
        for take in self.analyse(bundle)["takes"]:
            with readable(self._path(bundle, take["file"])) as file:
                arrays, metadata = read_tensors(file)
            excerpts = json.loads(metadata["excerpts"])
            labels = {
                "performer_name": _as_text(bundle.performer),
                "kind": self.kind,
                "sung": take["sung"],
            }
            if self.kind in MUSIC:
                labels["model_labelled"] = "model_labelled" in take
            yield f"{bundle.number}/{take['file']}", arrays | labels | {"excerpts": excerpts}
