"""From clips' scores to each system's figures, and what a reader must know to compare them."""

import collections
import dataclasses
import statistics
from collections.abc import Iterator, Mapping, Sequence

from unisynth_jax.evaluation import fad
from unisynth_jax.evaluation.bootstrap import Estimate, estimate_mean
from unisynth_jax.evaluation.metrics import METRICS
from unisynth_jax.evaluation.references import References, performer_of
from unisynth_jax.evaluation.scoring import Clip, Scorer
from unisynth_jax.evaluation.screening import Selection, describe

_LENGTH_TOLERANCE_S = 0.1
_WHY_ABSENT = {
    "rpa": "no source has a voiced frame",
    "wer": "no clip has text, and no words were recognised in the sources",
    "mcd": "no clip has a parallel recording in the table's target column",
}


@dataclasses.dataclass(frozen=True)
class Samples:
    """Rows of the embedding on each side of a FAD."""

    made: int
    real: int


@dataclasses.dataclass(frozen=True)
class Shifts:
    """In semitones. `estimated` counts the clips whose file has no tag."""

    lowest: float
    median: float
    highest: float
    estimated: int


@dataclasses.dataclass(frozen=True)
class SystemSummary:
    """`performer_samples` is by voice. `other_lengths` names outputs unlike their source's."""

    estimates: dict[str, Estimate]
    samples: Samples
    performer_samples: dict[str, Samples]
    shifts: Shifts
    other_lengths: list[str]


def _clip_estimates(clips: Sequence[Clip]) -> Iterator[tuple[str, Estimate]]:
    for metric in METRICS:
        if scored := [clip for clip in clips if metric in clip.scores]:
            weights = [clip.words for clip in scored] if metric == "wer" else None
            yield metric, estimate_mean([clip.scores[metric] for clip in scored], weights)


def summarise(scorer: Scorer, references: References) -> dict[str, SystemSummary]:
    embeddings = scorer.embeddings
    everyone = fad.Gaussian.of(embeddings.moments(references.everyone))

    def summary(clips: Sequence[Clip]) -> SystemSummary:
        outputs, by_performer = [clip.output for clip in clips], collections.defaultdict(list)
        for clip in clips:
            by_performer[performer_of(clip.pair)].append(clip.output)
        distances, samples = [], {}
        for name, files in by_performer.items():
            sets = files, references.by_performer[name]
            made, real = (fad.Gaussian.of(embeddings.moments(each)) for each in sets)
            distances.append(fad.frechet_distance(made, real))
            samples[name] = Samples(made.rows, real.rows)
        groups = list(map(embeddings.moments, fad.in_groups(outputs)))
        fads = {
            "all_fad": fad.estimate_fad(groups, everyone),
            "performer_fad": estimate_mean(distances),
        }
        shifts = [clip.shift for clip in clips]
        estimated = sum(clip.shift_from == "estimate" for clip in clips)
        return SystemSummary(
            fads | dict(_clip_estimates(clips)),
            Samples(embeddings.count(outputs), everyone.rows),
            samples,
            Shifts(min(shifts), statistics.median(shifts), max(shifts), estimated),
            [c.pair.name for c in clips if abs(c.seconds - c.source_seconds) > _LENGTH_TOLERANCE_S],
        )

    return {system: summary(clips) for system, clips in scorer.clips.items()}


def not_computed(summaries: Mapping[str, SystemSummary]) -> dict[str, str]:
    """Why, by metric. It depends on the table alone, so it holds for every system."""
    computed = next(iter(summaries.values())).estimates
    return {metric: why for metric, why in _WHY_ABSENT.items() if metric not in computed}


def too_few_samples(summaries: Mapping[str, SystemSummary], *, channels: int) -> dict[str, int]:
    """The size of the smallest set, for each FAD that has too small a one."""
    sets = {
        "all_fad": [each.samples for each in summaries.values()],
        "performer_fad": [s for e in summaries.values() for s in e.performer_samples.values()],
    }
    fewest = {metric: min(min(s.made, s.real) for s in each) for metric, each in sets.items()}
    return {metric: n for metric, n in fewest.items() if n < fad.ROWS_PER_CHANNEL * channels}


def warnings_of(
    selection: Selection, summaries: Mapping[str, SystemSummary], *, channels: int
) -> Iterator[str]:
    for system in dict.fromkeys(problem.system for problem in selection.problems):
        found = describe(problem for problem in selection.problems if problem.system == system)
        result = "no system is scored on those" if system in summaries else "it is not scored"
        yield f"{system}: {found}, so {result}"
    for metric, fewest in too_few_samples(summaries, channels=channels).items():
        yield (
            f"{metric}: too few samples to compare systems; its smallest set has {fewest}, and "
            f"an embedding of {channels} dimensions needs {fad.ROWS_PER_CHANNEL * channels}"
        )
    for system, summary in summaries.items():
        if count := len(summary.other_lengths):
            yield (
                f"{system}: {count} of its outputs differ in length from the source by over "
                f"{_LENGTH_TOLERANCE_S} s, and pitch and PPG are compared without alignment"
            )
