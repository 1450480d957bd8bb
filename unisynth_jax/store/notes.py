"""Versioned JSON beside long work, which says what the work was begun with."""

import json
from collections.abc import Mapping
from typing import Any

from etils import epath
from flax.traverse_util import flatten_dict

from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.locations import writable
from unisynth_jax.store.tensors import check_version

FORMAT_VERSION = 1
_MOST_NAMED = 4

Note = dict[str, Any]


def write_note(path: epath.Path, note: Mapping[str, Any], *, version: int = FORMAT_VERSION) -> None:
    with writable(path) as file:
        file.write_text(json.dumps({"format_version": version, **note}, indent=1))


def read_note(path: epath.Path, *, supported: int = FORMAT_VERSION) -> Note:
    try:
        note = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UnisynthError(f"{path}: cannot be read ({error})") from error
    check_version(path, note.pop("format_version", None), supported=supported)
    return note


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """Names the settings that differ. It is empty if none does."""
    old, new = (flatten_dict(json.loads(json.dumps(each)), sep=".") for each in (before, now))

    def describe(name: str) -> str:
        if name not in old or name not in new:
            return f"{name} is {'gone' if name in old else 'new'}"
        return f"{name} was {old[name]} and is now {new[name]}"

    names = [name for name in old | new if old.get(name, ...) != new.get(name, ...)]
    more = [f"{len(names) - _MOST_NAMED} more"] if len(names) > _MOST_NAMED else []
    return "; ".join([*map(describe, names[:_MOST_NAMED]), *more])
