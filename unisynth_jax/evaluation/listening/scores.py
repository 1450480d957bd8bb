"""From stored ratings to scores: whose pages count, and what each page says of each system."""

import collections
import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from unisynth_jax.evaluation.listening.database import Rating
from unisynth_jax.evaluation.listening.design import HIDDEN_REFERENCE, Design

# Post-screening, from section 4.2.1 of the unified paper.
LEAST_REFERENCE_RATING, MOST_MISSES = 95, 1

Verdict = Literal["counted", "post-screened", "excluded", "unfinished", "no page finished"]


@dataclasses.dataclass(frozen=True)
class Standing:
    """`misses` counts the finished pages on which the hidden reference was rated too low."""

    listener: int
    pages_done: int
    misses: int
    verdict: Verdict


class Score(NamedTuple):
    """A rating; in A/B, 1 for a win over `rival`; in a choice of technique, a term of S."""

    listener: int
    clip: str
    aspect: str
    system: str
    value: float
    rival: str | None = None
    chance: float | None = None


def screen(
    design: Design,
    pages_done: Mapping[int, int],
    ratings: Sequence[Rating],
    *,
    exclude: Collection[int] = (),
    finished_only: bool = False,
) -> dict[int, Standing]:
    misses = collections.Counter(
        each.listener
        for each in ratings
        if design.kind == "mushra"
        and each.stimulus == HIDDEN_REFERENCE
        and each.value < LEAST_REFERENCE_RATING
        and each.page < pages_done[each.listener]
    )

    def verdict(listener: int, done: int) -> Verdict:
        if listener in exclude:
            return "excluded"
        if misses[listener] > MOST_MISSES:
            return "post-screened"
        if not done:
            return "no page finished"
        return "unfinished" if finished_only and done < design.pages_per_listener else "counted"

    return {
        listener: Standing(listener, done, misses[listener], verdict(listener, done))
        for listener, done in sorted(pages_done.items())
    }


def is_counted(rating: Rating, standings: Mapping[int, Standing]) -> bool:
    """Ratings on a page that is still open are drafts."""
    standing = standings[rating.listener]
    return standing.verdict == "counted" and rating.page < standing.pages_done


def scores_of(design: Design, ratings: Sequence[Rating]) -> Iterator[Score]:
    answers: dict[tuple[int, int, str], dict[str, int]] = collections.defaultdict(dict)
    for each in ratings:
        answers[each.listener, each.trial, each.aspect][each.stimulus] = each.value
    for (listener, number, aspect), values in answers.items():
        trial = design.trials[number]
        place = (listener, trial.clip, aspect)
        if trial.system and trial.technique:
            # Equation 2 of the technique paper: P.C / |P|.
            term = values[trial.technique] / sum(values.values())
            yield Score(*place, trial.system, term, chance=1 / len(values))
        elif design.kind == "ab":
            for system, rival in zip(values, reversed(values), strict=True):
                yield Score(*place, system, values[system], rival)
        else:
            yield from (Score(*place, system, value) for system, value in values.items())
