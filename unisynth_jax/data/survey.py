"""What a corpus holds and how it is split: all of it that a resumed `prepare` must find again."""

import dataclasses
import zlib
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from etils import epath

from unisynth_jax.data import splits
from unisynth_jax.data.layouts import Clip, Listing
from unisynth_jax.data.stems import find_stem
from unisynth_jax.store.notes import Note

_SAMPLE_BYTES = 1 << 16


def _sample(path: epath.Path) -> tuple[int, int]:
    """The size, and a checksum of the middle: enough to tell a changed file without reading it."""
    try:
        size = path.stat().length
        with path.open("rb") as file:
            file.seek(max(size - _SAMPLE_BYTES, 0) // 2)
            return size, zlib.crc32(file.read(_SAMPLE_BYTES))
    except OSError:
        return 0, 0


def mark_of(root: epath.Path, paths: Iterable[str]) -> str:
    """It changes with any of these files."""
    return _checksum(tuple((path, _sample(root / path)) for path in paths))


def _checksum(facts: tuple[object, ...]) -> str:
    return f"{zlib.crc32(ascii(facts).encode()):08x}"


@dataclasses.dataclass(frozen=True)
class Survey:
    """`sizes` has each clip's bytes. `note` changes with any clip, label, stem or split."""

    sizes: dict[str, int]
    bundles: list[splits.Bundle]
    note: Note

    @classmethod
    def of(
        cls,
        root: epath.Path,
        listing: Listing,
        *,
        stems: epath.Path | None,
        held_out: Collection[str] | None,
        validation_share: float,
        scored: bool,
        aligned: bool = False,
    ) -> Self:
        """Scores count only if it is `scored`, and songs and HTS labels if it is `aligned`."""

        def look(clip: Clip) -> tuple[int, str]:
            size, checksum = _sample(root / clip.path)
            facts = (size, checksum, clip, clip.alignment and _sample(root / clip.alignment))
            stem = _sample(find_stem(stems, clip.path)) if stems else ()
            labels = clip.scores * scored + (clip.songs + clip.hts) * aligned
            scores = tuple((path, _sample(root / path)) for path in labels)
            return size, _checksum(facts + stem + scores)

        clips = listing.clips
        published = splits.published_splits(clips, validation_share) if held_out is None else {}
        unseen = splits.held_out_performers(clips, [] if published else held_out)
        with ThreadPoolExecutor(16) as pool:
            seen = dict(zip((clip.path for clip in clips), pool.map(look, clips), strict=True))
        sizes = {path: size for path, (size, _) in seen.items()}
        marks = {path: mark for path, (_, mark) in seen.items()}
        note: Note = {"file": marks, "held_out": sorted(unseen)}
        if scored:
            note["roll"] = True
        if validation_share != splits.HELD_OUT_SHARE:
            note["validation_share"] = validation_share
        if published:
            note["split"] = published
        bundles = splits.plan_bundles(
            clips, sizes, unseen=unseen, published=published, validation_share=validation_share
        )
        return cls(sizes, bundles, note)
