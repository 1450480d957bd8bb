"""The vocal of a mix, by Demucs (the paper's section 3.4), through its makers' package."""

import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import Stems, fitted
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.bleed import without_bleed
from unisynth_jax.store.checksums import checksum_of
from unisynth_jax.store.hub import hub_file

NAMES = ("htdemucs", "htdemucs_ft", "hdemucs_mmi", "mdx", "mdx_extra")

_VOCALS = "vocals"
_CLASSES = ("demucs.htdemucs.HTDemucs", "demucs.hdemucs.HDemucs", "demucs.demucs.Demucs")
_WINDOW_S, _OVERLAP_S = 60, 2
_BLOCK_SAMPLES = 1 << 18


def _check_class(path: Path) -> None:
    """The makers' loader would import and call whatever the file names."""
    with safetensors.safe_open(path, "np") as file:
        metadata = file.metadata() or {}
    if metadata.get("klass") not in _CLASSES or "structure" in metadata:
        raise UnisynthError(f"{path}: not the plain weights of a Demucs model")


def _load(source: str, instead: str) -> Any:
    try:
        import yaml
        from demucs import apply, hf
    except ImportError as error:
        raise UnisynthError(
            f"{source}: needs the `demucs` extra (no module named {error.name}): "
            f"pip install '.[demucs]', or give your own vocals with {instead}"
        ) from error
    if source in NAMES:
        home, name = f"{hf.DEFAULT_NAMESPACE}/{hf.hf_repo_name(source)}", f"{source}.yaml"
    elif len(found := list(Path(source).glob("*.yaml"))) == 1:
        home, name = source, found[0].name
    else:
        raise UnisynthError(
            f"demucs: expected {', '.join(NAMES)} or a folder with one .yaml file, not {source!r}"
        )
    try:
        bag = yaml.safe_load(hub_file(home, name, revision="main").read_bytes())
        paths = [hub_file(home, f"{each}.safetensors", revision="main") for each in bag["models"]]
        for path in paths:
            _check_class(path)
        models = [hf.load_safetensors_model(path) for path in paths]
        return apply.BagOfModels(models, bag.get("weights"), bag.get("segment")).eval()
    except UnisynthError:
        raise
    except Exception as error:  # Damage shows as any of half a dozen types.
        raise UnisynthError(
            f"{source}: is damaged, or not a Demucs model ({type(error).__name__})"
        ) from error


def _mean_and_spread(mix: Spool) -> tuple[float, float]:
    sums = np.zeros(2)
    for block in mix.blocks(_BLOCK_SAMPLES):
        mono = block.mean(1, dtype=np.float64)
        sums += mono.sum(), mono @ mono
    mean, power = (sums / max(len(mix), 1)).tolist()
    return mean, max(power - mean**2, 0) ** 0.5 + 1e-8


class Demucs:
    def __init__(self, source: str | os.PathLike[str], *, instead: str = "--stems") -> None:
        """`source` is one of `NAMES`, which is downloaded at its first use, or a folder.

        `instead` names the options by which the caller's user can do without Demucs.
        """
        self._model, self._busy = _load(os.fspath(source), instead), threading.Lock()
        if _VOCALS not in self._model.sources:
            raise UnisynthError(f"{source}: separates no `{_VOCALS}`")
        self.checksum = checksum_of(each.numpy() for each in self._model.state_dict().values())

    def _separate(self, mix: Float[np.ndarray, "samples channels"]) -> np.ndarray:
        import torch
        from demucs.apply import apply_model

        # PyTorch fills every core by itself. Its random shifts would make each run differ.
        with self._busy, torch.no_grad():
            stems = apply_model(self._model, torch.from_numpy(mix.T.copy())[None], shifts=0)
        return stems[0, self._model.sources.index(_VOCALS)].numpy().T

    def _vocal_blocks(self, recording: Recording) -> Iterator[np.ndarray]:
        """At the model's rate. The makers' own loop would hold every stem of the whole song."""
        rate_hz, channels = self._model.samplerate, self._model.audio_channels
        blocks = recording.samples.blocks(_BLOCK_SAMPLES)
        if recording.channels != channels:
            blocks = (block.mean(1, keepdims=True).repeat(channels, 1) for block in blocks)
        mix = Spool.from_blocks(resample_blocks(blocks, recording.rate_hz, rate_hz), (channels,))
        mean, spread = _mean_and_spread(mix)

        def compute(window: windows.Window) -> np.ndarray:
            heard = (mix.read(window.start, min(window.stop, len(mix))) - mean) / spread
            vocal = self._separate(heard) * spread + mean
            return np.pad(vocal, ((0, window.size - len(heard)), (0, 0)))

        size, overlap = _WINDOW_S * rate_hz, _OVERLAP_S * rate_hz
        return windows.stream(compute, len(mix), sizes=[size], overlap=overlap, fade=overlap // 2)

    def vocal(self, recording: Recording) -> Spool:
        """Mono at the mel's rate."""
        mono = (block.mean(1) for block in self._vocal_blocks(recording))
        return Spool.from_blocks(resample_blocks(mono, self._model.samplerate, mels.RATE_HZ))

    def vocal_stem(self, song: Recording, advance: Callable[[float], None]) -> Recording:
        """With the song's rate, length and channels. `advance` gets each further share done."""
        rate_hz, channels = self._model.samplerate, self._model.audio_channels
        if song.channels not in (1, channels):
            raise UnisynthError(
                f"{song.name}: has {song.channels} channels, and Demucs separates {channels}"
            )

        def blocks() -> Iterator[np.ndarray]:
            for block in self._vocal_blocks(song):
                advance(len(block) / rate_hz / song.seconds)
                yield block

        return fitted(blocks(), rate_hz=rate_hz, like=song)

    def stems(self, song: Recording, advance: Callable[[float], None]) -> Stems:
        """They sum to the song: what bled into the vocal goes back to the accompaniment."""
        return Stems.within(song, without_bleed(Stems.within(song, self.vocal_stem(song, advance))))
