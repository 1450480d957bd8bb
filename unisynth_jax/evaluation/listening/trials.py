"""The pages that each kind of test makes of one clip."""

import itertools
from collections.abc import Callable, Mapping, Sequence

from unisynth_jax.evaluation.listening.design import HIDDEN_REFERENCE, Kind, Trial
from unisynth_jax.evaluation.listening.stimuli import Stimulus, equally_long, matched


def trials_of(
    kind: Kind,
    clip: str,
    versions: Mapping[str, Stimulus],
    *,
    excerpts: Sequence[Stimulus],
    candidates: Mapping[str, Stimulus],
    technique: str | None,
    against: str | None,
    store: Callable[[Stimulus], str],
) -> list[Trial]:
    """Matches the clip's sounds, stores them, and deals them onto pages.

    Args:
        kind: Of the test.
        clip: The pair's name.
        versions: Each system's version of the clip.
        excerpts: Of the target performer, where similarity is asked about.
        candidates: In a choice of technique, a real recording of each.
        technique: In a choice of technique, the one that the systems were asked for.
        against: In A/B, the system that is on every page. Without one, every pair gets a page.
        store: Saves a sound, and returns its file's name.
    """
    level = iter(matched([*versions.values(), *candidates.values(), *excerpts]))
    files, choices = (
        dict(zip(names, map(store, equally_long([next(level) for _ in names])), strict=True))
        for names in (versions, candidates)
    )
    if kind == "technique":
        return [
            Trial(clip=clip, references=(file,), stimuli=choices, system=name, technique=technique)
            for name, file in files.items()
        ]
    references = (files[HIDDEN_REFERENCE],) if kind == "mushra" else tuple(map(store, level))
    per_page = {"mos": 1, "ab": 2}.get(kind, len(files))
    return [
        Trial(clip=clip, references=references, stimuli=dict(group))
        for group in itertools.combinations(files.items(), per_page)
        if against is None or against in dict(group)
    ]
