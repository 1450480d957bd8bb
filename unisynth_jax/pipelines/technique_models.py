"""The two learned ways to restyle: the starter with its adapter, and AutoSTC."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.analysis import Analysis
from unisynth_jax.models.autostc import ENCODER, AutoStc
from unisynth_jax.models.fitting import fitting_weights
from unisynth_jax.models.technique_adapter import TechniqueAdapter
from unisynth_jax.pipelines.finishing import borrow_top_bands
from unisynth_jax.pipelines.retoucher import Tone
from unisynth_jax.pipelines.styles import Style
from unisynth_jax.pipelines.technique_listener import Listener, Sung
from unisynth_jax.store.network_folder import NetworkFolder

ADAPTERS, AUTOSTCS = NetworkFolder(TechniqueAdapter.KIND), NetworkFolder(AutoStc.KIND)

# What the source's technique is taken to be changes no faster than this.
_CONTEXT_S = 2.0
_SEGMENT_FRAMES = 128
# Little loss is taken above these, where most recordings are empty.
_MADE_BANDS = int(np.searchsorted(mels.BAND_HZ, 7500))
_MOST_GAIN = 18 / mels.DB_PER_NEPER

_adapted = jax.jit(TechniqueAdapter.mel, static_argnums=0)
_converted = jax.jit(AutoStc.convert, static_argnums=0)


@dataclasses.dataclass(frozen=True, eq=False)
class Adapted:
    """The starter sings the source in its own technique and in the new one."""

    adapter: TechniqueAdapter
    weights: Any

    @classmethod
    def load(cls, folder: Path = ADAPTERS.shipped) -> Self:
        adapter, weights = ADAPTERS.read(folder, TechniqueAdapter)
        if adapter != adapter.with_checksum():
            raise UnisynthError(f"{folder}: was trained on other weights than `{adapter.base}` has")
        return cls(dataclasses.replace(adapter, dtype=runtime.fast_dtype()), weights)

    @property
    def techniques(self) -> tuple[str, ...]:
        return self.adapter.techniques

    def tone(self, sung: Sung, style: Style, listener: Listener, guidance: float) -> Tone | None:
        """The difference between the two."""
        if not (heard := listener.hear(sung)).pieces:
            return None
        system, phrases, names = self.adapter.system, sung.part.phrases, self.adapter.techniques
        extractor = system.content_extractor
        blocks = extractor.extract(phrases.audio, phrases.active)
        content = Spool.from_blocks(blocks, (extractor.channels,), np.float16)
        analysis = Analysis.of(sung.pitch, phrases.levels_db, content, active=phrases.active)

        def compute(window: windows.Window) -> Float[np.ndarray, "frames bands"]:
            own = heard.around(heard.shares, window.start + window.size / 2, _CONTEXT_S)
            both = style.shares, dict(zip(listener.encoder.techniques, own, strict=True))
            shares = np.array([[each.get(name, 0) for name in names] for each in both], np.float32)
            shares /= shares.sum(1, keepdims=True) + 1e-6
            told = analysis.conditions(window, system.posteriors)
            told = told.map_frames(lambda rows: np.stack([rows, rows]))
            with fitting_weights():
                new, old = np.asarray(
                    _adapted(self.adapter, self.weights, system.weights, told, shares)
                )
            gains = ndimage.gaussian_filter(guidance * (new - old), (3, 0.7))
            gains[:, _MADE_BANDS:] = gains[:, _MADE_BANDS - 1, None]
            return np.clip(gains, -_MOST_GAIN, _MOST_GAIN)

        rows = windows.stream(compute, len(phrases), sizes=[_SEGMENT_FRAMES], overlap=32, fade=32)
        gains = Spool.from_blocks(rows, (mels.BANDS,))
        return lambda window: window.cut(gains)


@dataclasses.dataclass(frozen=True, eq=False)
class Autoencoded:
    """The paper's conversion: the decoder is given another technique's embedding."""

    model: AutoStc
    weights: Any

    @classmethod
    def load(cls, folder: Path) -> Self:
        model, weights = AUTOSTCS.read(folder, AutoStc)
        return cls(dataclasses.replace(model, dtype=runtime.fast_dtype()), weights)

    @property
    def techniques(self) -> tuple[str, ...]:
        return self.model.encoder.techniques

    @property
    def listener(self) -> Listener:
        return Listener(self.model.encoder, self.weights[ENCODER])

    def mel(self, sung: Sung, style: Style, strength: float) -> Spool:
        part, step = sung.part, self.model.sizes.downsampling
        if not (heard := self.listener.hear(sung)).pieces:
            return part.mel

        def compute(window: windows.Window) -> Float[np.ndarray, "frames bands"]:
            source = window.cut(part.mel)
            own = heard.around(heard.embeddings, window.start + window.size / 2, _CONTEXT_S)
            wanted = own + np.float32(strength) * (style.embedding - own)
            with fitting_weights():
                made = _converted(self.model, self.weights, source[None], own[None], wanted[None])
            return borrow_top_bands(np.asarray(made[0]), source, bands=_MADE_BANDS)

        rows = windows.stream(
            compute, len(part.mel), sizes=[12 * step], overlap=2 * step, fade=step
        )
        return Spool.from_blocks(rows, (mels.BANDS,))
