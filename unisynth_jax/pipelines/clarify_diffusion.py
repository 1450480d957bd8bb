"""The dysarthria paper's inference (its section 2.3): DuTa-VC, again until it sounds normal."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.models.duta_vc import OVERLAP_FRAMES, DutaVc
from unisynth_jax.models.fuzzy_em import Clusters
from unisynth_jax.pipelines.clarify_models import Saved
from unisynth_jax.pipelines.clarify_rendering import Remade, Speech, retimed, retimed_pitch

_Active = Bool[np.ndarray, " frames"]

_TEMPO_RANGE = (1.0, 3.5)


class Survey(NamedTuple):
    """`summary` is the mean and the deviation of the features that the paper clusters.

    `slowness` is how many times as long the phones last as they do in normal speech.
    """

    summary: Float[np.ndarray, " channels"]
    slowness: float


def survey(saved: Saved[DutaVc], mel: Spool, active: _Active) -> Survey:
    def compute(window: windows.Window) -> np.ndarray:
        return np.column_stack(jax.device_get(saved.model.hear(saved.weights, window.cut(mel))))

    sizes, start, sums = [saved.model.segment_frames], 0, np.zeros(())
    for block in windows.stream(compute, len(mel), sizes=sizes, overlap=OVERLAP_FRAMES, fade=1):
        rows = block[active[start : start + len(block)]].astype(np.float64)
        sums, start = sums + np.stack([rows.sum(0), (rows**2).sum(0)]), start + len(block)
    mean, square = sums[:, :-2] / max(active.sum(), 1)
    onsets, normal_onsets = sums[0, -2:] + 1
    summary = np.concatenate([mean, np.sqrt(np.maximum(square - mean**2, 0))])
    return Survey(summary, float(normal_onsets / onsets))


@dataclasses.dataclass(frozen=True, eq=False)
class Diffusing:
    """Without `clusters` it converts once, and is DuTa-VC."""

    saved: Saved[DutaVc]
    clusters: Clusters | None
    seed: int
    hears_speaker: bool = True

    def _speaker(self, speech: Speech) -> Float[np.ndarray, " speaker"]:
        model, total = self.saved.model, np.zeros(self.saved.model.network.speaker_width)
        if self.hears_speaker:
            plan = windows.plan(len(speech), sizes=[model.segment_frames], overlap=0)
            shares = np.array([speech.active[each.start : each.stop].sum() for each in plan])
            for window, share in zip(plan, shares / shares.sum(), strict=True):
                own = model.speaker(self.saved.weights, window.cut(speech.part.mel))
                total += share * np.asarray(own)
        return total.astype(np.float32)

    def _convert(self, mel: Spool, speaker: np.ndarray, number: int) -> Iterator[np.ndarray]:
        model, rng = self.saved.model, jax.random.fold_in(jax.random.key(self.seed), number)

        def compute(window: windows.Window) -> jax.Array:
            return model.convert(self.saved.weights, window.cut(mel), speaker, rng, window.start)

        sizes, overlap = [model.segment_frames], OVERLAP_FRAMES
        return windows.stream(compute, len(mel), sizes=sizes, overlap=overlap, fade=overlap)

    def convert(self, speech: Speech, *, keep_timing: bool) -> tuple[Remade, int]:
        """Also gives the number of rounds that it took."""
        places, active, rounds = None, speech.active, 0
        if not keep_timing:
            slowness = survey(self.saved, speech.part.mel, active).slowness
            places = speech.places(np.clip(slowness, *_TEMPO_RANGE))
            active = active[np.round(places).astype(int)]
        mel, speaker = retimed(speech.part.mel, places), self._speaker(speech)
        while rounds < self.saved.model.most_rounds:
            mel = Spool.from_blocks(self._convert(mel, speaker, rounds), (mels.BANDS,))
            rounds += 1
            if not self.clusters or self.clusters.is_normal(
                survey(self.saved, mel, active).summary
            ):
                break
        return Remade(mel, retimed_pitch(speech.f0_hz, places), places), rounds
