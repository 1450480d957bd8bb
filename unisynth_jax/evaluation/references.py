"""The real recordings that outputs are compared with."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from unisynth_jax.evaluation.pair_table import Pair, folded
from unisynth_jax.evaluation.seen_voices import own_name


def performer_of(pair: Pair) -> str:
    return pair.performer or str(pair.voice)


class References:
    """`everyone` is the set for All-FAD, and `by_performer` has the sets for Performer-FAD.

    `from_folder` names the performers whose set is a subfolder of the user's reference folder.
    """

    def __init__(
        self, pairs: Sequence[Pair], files: Mapping[Path, tuple[Path, ...]], folder: Path | None
    ) -> None:
        """`files` has the recordings, none silent, at each path of the table and in `folder`."""
        self._files = files
        subfolders = collections.defaultdict(list)
        for file in files[folder] if folder else ():
            assert folder is not None
            for name in file.relative_to(folder).parts[:-1][:1]:
                subfolders[folded(name)].append(file)
        paths, named = collections.defaultdict[str, list[Path | None]](list), {}
        for pair in pairs:
            paths[performer_of(pair)] += [pair.voice, pair.check, pair.target]
            if own := subfolders.get(folded(pair.performer or own_name(pair.voice))):
                named[performer_of(pair)] = own
        self.by_performer = {name: self._at(each) for name, each in paths.items()} | named
        self.from_folder = set(named)
        listed = (path for p in pairs for path in (p.source, p.voice, p.check, p.target))
        self.everyone = self._at([folder] if folder else listed)

    def _at(self, paths: Iterable[Path | None]) -> list[Path]:
        return sorted({file for path in set(paths) if path for file in self._files[path]})

    def check(self, pair: Pair) -> tuple[Path, ...]:
        """For similarity. A system that copies its reference gains less on a recording unheard."""
        return self._files[pair.check or pair.voice]

    def needed_for(self, pairs: Sequence[Pair]) -> list[Path]:
        own = (self.by_performer[name] for name in set(map(performer_of, pairs)))
        return sorted(set(self.everyone).union(*own, *set(map(self.check, pairs))))
