"""Vocal stems that a user supplies, in a folder laid out as the corpus is."""

import posixpath

from etils import epath

from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.reading import AUDIO_SUFFIXES, Recording, read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import check_same_length
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.locations import readable


def find_stem(folder: epath.Path, clip_path: str) -> epath.Path:
    """For the clip `a/song.mp3`, `a/song.EXT`; or `a/song/vocals.EXT`, as separators write it."""
    name = posixpath.splitext(clip_path)[0]
    for stem in (name, f"{name}/vocals"):
        for suffix in sorted(AUDIO_SUFFIXES, reverse=True):
            for spelling in (suffix, suffix.upper()):
                if (path := folder / f"{stem}{spelling}").exists():
                    return path
    raise UnisynthError(f"{folder}: has no {name}.wav or {name}/vocals.wav, in any audio format")


def read_stem(folder: epath.Path, clip_path: str, mix: Recording) -> Spool:
    """Mono at the mel's rate."""
    with readable(find_stem(folder, clip_path)) as file:
        stem = read_recording(file)
    check_same_length(stem, mix)
    return at_mel_rate(stem, *plan_channels(stem, "mix"))
