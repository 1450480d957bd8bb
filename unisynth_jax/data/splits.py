"""Which clips are held out, and the bundles in which all are analysed."""

import collections
import dataclasses
import hashlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from unisynth_jax.data.layouts import Clip
from unisynth_jax.errors import UnisynthError

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.05

_MOST_PERFORMERS = 20
_MOST_RECORDINGS = 250
_BUNDLE_CLIPS = 32
_BUNDLE_BYTES = 64 << 20


@dataclasses.dataclass(frozen=True)
class Bundle:
    """Neighbouring clips of one performer in one split: one worker's job."""

    number: int
    split: str
    performer: str
    clips: tuple[Clip, ...]


def _shuffled(names: Iterable[str]) -> list[str]:
    """The same order on every machine, which new names do not disturb."""
    return sorted(set(names), key=lambda name: hashlib.sha256(ascii(name).encode()).digest())


def held_out_performers(clips: Sequence[Clip], chosen: Collection[str] | None) -> set[str]:
    """By default one of three to seven; of more, 5%, but two at least, so that they make pairs."""
    performers = _shuffled(clip.performer for clip in clips)
    if chosen is None:
        count = min(max(round(HELD_OUT_SHARE * len(performers)), 2), _MOST_PERFORMERS)
        return set(performers[: count if len(performers) > 7 else int(len(performers) > 2)])
    if unknown := set(chosen) - set(performers):
        raise UnisynthError(f"held-out: the corpus has no performer named {min(unknown)!r}")
    if set(chosen) == set(performers):
        raise UnisynthError("held-out: that leaves no performer to train on")
    return set(chosen)


def held_out_recordings(clips: Sequence[Clip], share: float = HELD_OUT_SHARE) -> set[str]:
    """This share of the recordings, but never more than half of a performer's."""
    owners = {clip.recording: clip.performer for clip in clips}
    spare = {name: count // 2 for name, count in collections.Counter(owners.values()).items()}
    wanted, chosen = min(math.ceil(share * len(owners)), _MOST_RECORDINGS), set[str]()
    for recording in _shuffled(owners):
        if len(chosen) < wanted and spare[owners[recording]]:
            spare[owners[recording]] -= 1
            chosen.add(recording)
    return chosen


def published_splits(clips: Sequence[Clip], share: float = HELD_OUT_SHARE) -> dict[str, str]:
    """By recording, if the makers split them all. Where they chose no validation, `share` is."""
    chosen = {clip.recording: clip.split for clip in clips}
    if "" in chosen.values() or TRAIN not in chosen.values():
        return {}
    trained = _shuffled(name for name, split in chosen.items() if split == TRAIN)
    count = 0 if VALIDATION in chosen.values() else round(share * len(trained))
    return chosen | dict.fromkeys(trained[:count], VALIDATION)


def plan_bundles(
    clips: Sequence[Clip],
    sizes: Mapping[str, int],
    *,
    unseen: Collection[str],
    published: Mapping[str, str] | None = None,
    validation_share: float = HELD_OUT_SHARE,
) -> list[Bundle]:
    """`sizes` has each clip's bytes. The performers in `unseen` make the test split."""
    seen = [clip for clip in clips if clip.performer not in unseen]
    chosen = published or dict.fromkeys(held_out_recordings(seen, validation_share), VALIDATION)
    groups = collections.defaultdict(list)
    for clip in clips:
        split = TEST if clip.performer in unseen else chosen.get(clip.recording, TRAIN)
        groups[split, clip.performer].append(clip)
    bundles: list[Bundle] = []
    for (split, performer), own in groups.items():
        total_bytes = sum(sizes[clip.path] for clip in own)
        count = math.ceil(max(len(own) / _BUNDLE_CLIPS, min(total_bytes / _BUNDLE_BYTES, len(own))))
        for part in range(count):
            some = own[part * len(own) // count : (part + 1) * len(own) // count]
            bundles.append(Bundle(len(bundles), split, performer, tuple(some)))
    return bundles


def without_validation(bundles: Sequence[Bundle]) -> list[Bundle]:
    return [
        each if each.split == TEST else dataclasses.replace(each, split=TRAIN) for each in bundles
    ]
