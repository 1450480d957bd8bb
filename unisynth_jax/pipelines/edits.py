"""What a user changes in a source's conditions: another pitch curve, or some left out."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import Conditions
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.curve import Curve, CurveSource
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.features.transposition import Transpose
from unisynth_jax.models.acoustic import PERFORMER, AcousticModel
from unisynth_jax.pipelines.rendering import Part
from unisynth_jax.vocoders.embedded import EmbeddedVocoder

F0 = "f0"

# The hint is no condition of its own: it was only ever dropped with the performer.
_CONDITION_OF_CHANNEL = {"pitch_classes": F0, "pitch_curve": F0, "hint": PERFORMER}
_FIELDS = {
    F0: "f0_hz",
    "periodicity": "periodicity",
    "level": "level_db",
    "content": "content",
    "ppg": "ppg",
}
_MOST_OVERHANG_S = 1.0
_LISTENING_ROUNDS = 32


@dataclasses.dataclass(frozen=True)
class Edits:
    curve: Curve | None = None
    without: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, f0: CurveSource | None, without: str | Sequence[str] | None, transpose: Transpose
    ) -> Self:
        listed = [without] if isinstance(without, str) else without or ()
        names = {name.strip().lower() for each in listed for name in str(each).split(",")}
        left_out = frozenset(F0 if name == "pitch" else name for name in names)
        if F0 in left_out and (f0 is not None or transpose not in ("auto", 0)):
            raise UnisynthError("without: f0 is left out, so drop --f0 and --transpose")
        return cls(None if f0 is None else Curve.of(f0), left_out)

    def dropped_channels(self, model: AcousticModel) -> tuple[str, ...]:
        """What `model.generate` leaves out (the paper's section 3.2)."""
        names = {
            name: _CONDITION_OF_CHANNEL.get(name, name) for name in (*model.channels, PERFORMER)
        }
        if unknown := self.without - set(names.values()):
            known = ", ".join(dict.fromkeys(names.values()))
            raise UnisynthError(f"without: expected one of {known}, not {min(unknown)!r}")
        dropped = tuple(channel for channel, name in names.items() if name in self.without)
        if needed := [names[each] for each in dropped if not model.can_do_without(each)]:
            raise UnisynthError(f"without: this model was never trained without {needed[0]}")
        return dropped

    def check_fits(self, parts: Sequence[Part]) -> None:
        """Refuses a curve that cannot be meant for the recording with these voices."""
        if self.curve is None:
            return
        recording, end_s = parts[0].recording, self.curve.times_s[-1]
        if len(parts) > 1:
            raise UnisynthError(
                f"{recording.name}: has {len(parts)} voices, and --f0 gives one curve; "
                "pass --channels mix"
            )
        if end_s > recording.seconds + _MOST_OVERHANG_S:
            raise UnisynthError(
                f"{self.curve.name}: runs to {end_s:g} s, but {recording.name} lasts "
                f"{recording.seconds:.2f} s; times must be that recording's, in seconds"
            )

    def pitch(self, tracked: Pitch, part: Part) -> Pitch:
        if self.curve is None:
            return tracked
        return self.curve.over(tracked, mels.centres_s(part.phrases.places))

    def blanked(self, conditions: Conditions) -> Conditions:
        """The hint and the harmonic prior would otherwise pass on what the encoder is denied."""
        fields = [_FIELDS[name] for name in self.without if name in _FIELDS]
        return conditions._replace(**{f: np.zeros_like(getattr(conditions, f)) for f in fields})


def free_pitch(model: AcousticModel, mel: Spool) -> Float[np.ndarray, " frames"]:
    """The pitch that a model chose for itself, which a pitch-driven vocoder has to be told.

    Griffin-Lim, started from noise, gives audio that is rough but has the mel's harmonics.
    """
    unvoiced = np.zeros(len(mel), np.float32)
    if not model.chooses_pitch:
        return unvoiced
    rough = EmbeddedVocoder(rounds=_LISTENING_ROUNDS).synthesise(mel, unvoiced, seed=0)
    return track_pitch(Spool.from_blocks(rough)).f0_hz
