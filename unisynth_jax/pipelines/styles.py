"""What `restyle` is asked for: a technique by name, or the way that a clip is sung."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Self

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio.reading import Recording
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.vibrato import Vibrato
from unisynth_jax.pipelines.rendering import find_parts
from unisynth_jax.pipelines.technique_listener import Listener, Sung

USUAL_VIBRATO = Vibrato(rate_hz=6.0, extent_cents=60.0)
# VocalSet's singers narrow their vibrato in these techniques.
_KEPT_CENTS = {"belt": 35.0, "breathy": 20.0, "vocal_fry": 20.0}


@dataclasses.dataclass(frozen=True)
class Style:
    """`shares` of techniques sum to 1. The source keeps `kept_cents` of its own vibrato."""

    shares: Mapping[str, float]
    embedding: Float[np.ndarray, " embedding"]
    vibrato: Vibrato | None
    kept_cents: float = 0.0

    @classmethod
    def named(cls, technique: str, listener: Listener, *, among: Collection[str]) -> Self:
        name = "_".join(technique.lower().replace("-", " ").split())
        known = [each for each in listener.encoder.techniques if each in among]
        if name not in known:
            raise UnisynthError(f"technique: expected one of {', '.join(known)}, not {technique!r}")
        vibrato = USUAL_VIBRATO if name == "vibrato" else None
        return cls({name: 1.0}, listener.typical(name), vibrato, _KEPT_CENTS.get(name, 0))

    @classmethod
    def like(cls, clip: Recording, listener: Listener) -> Self:
        (part,) = find_parts(clip, "mix")
        heard = listener.hear(sung := Sung(part))
        if not heard.pieces:
            raise UnisynthError(f"{clip.name}: has no held note to take a technique from")
        shares, embedding = (
            np.average(rows, 0, heard.lengths).astype(np.float32)
            for rows in (heard.shares, heard.embeddings)
        )
        # What the encoder merely cannot rule out should not be heard in the result.
        shares = np.maximum(shares - shares.max() / 2, 0)
        named = zip(listener.encoder.techniques, (shares / shares.sum()).tolist(), strict=True)
        return cls(dict(named), embedding, sung.line.sung())

    def with_vibrato(self, rate_hz: float | None, extent_cents: float | None) -> Self:
        """In any technique. None keeps the style's own value, or else the usual one."""
        own = self.vibrato or USUAL_VIBRATO
        extent_cents = own.extent_cents if extent_cents is None else extent_cents
        vibrato = Vibrato(rate_hz or own.rate_hz, extent_cents)
        return dataclasses.replace(self, vibrato=vibrato, kept_cents=0.0)
