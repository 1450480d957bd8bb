"""A run's folder: beside its checkpoints, what it was begun with and all that `export` needs."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import pydantic
from etils import epath

from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.data.splits import TRAIN
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.system import System
from unisynth_jax.networks.bigvgan import GeneratorConfig
from unisynth_jax.store import performers
from unisynth_jax.store.locations import readable, writable
from unisynth_jax.store.notes import Note, differences, read_note, write_note
from unisynth_jax.training import checkpoints, hosts
from unisynth_jax.training.run import BaseRun

NOTE_NAME = "run.json"
SYSTEM_NAME = "system.safetensors"


def begin_run(
    folder: epath.Path,
    run: BaseRun,
    system: System | None,
    corpora: Mapping[str, PreparedCorpus],
    *,
    trainer: str,
) -> None:
    """Refuses to go on with another model, corpus or extractor. All other settings may change."""
    fixed = {
        "trainer": trainer,
        **run.fixed(),
        **run.fixed_by(corpora),
        "keeps_average": run.training.ema_decay > 0,
        **({"extractors": system.extractors()} if system else {}),
        "corpus": {name: corpus.fingerprint for name, corpus in corpora.items()},
    }
    heard = {name: corpus.seconds[TRAIN] for name, corpus in corpora.items()}

    def check_and_write() -> int:
        if checkpoints.finished(folder):
            if not (folder / NOTE_NAME).exists():
                raise UnisynthError(f"{folder}: holds another program's checkpoints")
            if changes := differences(read_note(folder / NOTE_NAME)["fixed"], fixed):
                raise UnisynthError(
                    f"{folder}: was begun differently ({changes}); choose another model folder"
                )
        if system:
            with writable(folder / SYSTEM_NAME) as file:
                system.save_untrained(file)
        earlier = sorted(system.performers if system else ())
        write_note(folder / NOTE_NAME, {"fixed": fixed, "seconds": heard, "earlier": earlier})
        return 0

    hosts.check_shared(folder)
    hosts.decided_by_first(check_and_write)


def _run_folder(path: epath.Path) -> epath.Path:
    return path if checkpoints.step_of(path) is None else path.parent


def _note_of(kind: str, path: epath.Path) -> Note | None:
    file = _run_folder(path) / NOTE_NAME
    return note if file.exists() and kind in (note := read_note(file))["fixed"] else None


def read_run(path: epath.Path) -> tuple[System, Note, str | None]:
    """The untrained system, each corpus's seconds by performer, and the model that it began as.

    `path` may be a checkpoint.
    """
    folder = _run_folder(path)
    if not (folder / NOTE_NAME).exists():
        raise UnisynthError(f"{folder}: not a training run's folder (it has no {NOTE_NAME})")
    if (network := read_network_run(folder)) or read_vocoder_run(folder):
        kind = network.kind if network else "vocoder"
        raise UnisynthError(f"{folder}: is a {kind}'s run, and this needs an acoustic model's")
    note = read_note(folder / NOTE_NAME)
    heard = {performers.digest(name) for own in note["seconds"].values() for name in own}
    with readable(folder / SYSTEM_NAME) as file:
        system = System.load_untrained(file)
    system = dataclasses.replace(system, performers=frozenset({*heard, *note.get("earlier", ())}))
    return system, note["seconds"], note["fixed"].get("start")


class VocoderNote(NamedTuple):
    generator: GeneratorConfig
    start: str | None
    seconds: Note


def read_vocoder_run(path: epath.Path) -> VocoderNote | None:
    """None unless `path` is the folder, or a checkpoint, of a vocoder's run."""
    if not (note := _note_of("vocoder", path)):
        return None
    vocoder = note["fixed"]["vocoder"]
    generator = pydantic.TypeAdapter(GeneratorConfig).validate_python(vocoder["generator"])
    return VocoderNote(generator, vocoder["start"], note["seconds"])


class NetworkNote(NamedTuple):
    """`settings` are those of its saved config."""

    kind: str
    settings: Note
    start: str | None
    seconds: Note


def read_network_run(path: epath.Path) -> NetworkNote | None:
    """None unless `path` is of a run whose result is saved in a `NetworkFolder`."""
    if note := _note_of("transcriber", path):
        settings = {"network": note["fixed"]["transcriber"]}
        return NetworkNote("transcriber", settings, None, note["seconds"])
    if not (note := _note_of("network", path)):
        return None
    fixed = note["fixed"]
    settings = {name: fixed[name] for name in ("network", "extractor_id")}
    return NetworkNote(fixed["kind"], settings, fixed["start"], note["seconds"])
