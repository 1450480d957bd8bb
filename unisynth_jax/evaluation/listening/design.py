"""What a test plays and asks. `test.json` holds it, and is the key that listeners never see."""

import json
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic

from unisynth_jax.atomic import replacing
from unisynth_jax.errors import UnisynthError

FORMAT_VERSION = 1
DESIGN_NAME = "test.json"
AUDIO_FOLDER = "audio"

HIDDEN_REFERENCE = "hidden reference"

Kind = Literal["mushra", "similarity", "mos", "ab", "technique"]
Aspect = Literal["naturalness", "intelligibility", "quality", "similarity", "technique"]
# No folders: a design from elsewhere cannot have another file served, or removed.
SoundFile = Annotated[str, pydantic.StringConstraints(pattern=r"^[0-9a-f]+-[0-9]+\.wav$")]


class Trial(pydantic.BaseModel, frozen=True):
    """One page. A listener gets its stimuli in an order of their own.

    Attributes:
        clip: The pair's name in the table.
        references: What is played openly.
        stimuli: What is rated or chosen, by system. In a choice of technique, by technique.
        system: In a choice of technique, the system that made the reference.
        technique: In a choice of technique, the right answer.
    """

    clip: str
    references: tuple[SoundFile, ...]
    stimuli: dict[str, SoundFile]
    system: str | None = None
    technique: str | None = None


class Design(pydantic.BaseModel, frozen=True):
    """`id` is new at each build, and ties ratings to the pages that they were given on.

    `labels` are the table's own columns, by heading and clip. A report can group by them.
    """

    id: str
    kind: Kind
    aspects: tuple[Aspect, ...] = pydantic.Field(min_length=1)
    systems: tuple[str, ...]
    trials: tuple[Trial, ...] = pydantic.Field(min_length=1)
    clips_per_listener: pydantic.PositiveInt
    left_out: tuple[str, ...] = ()
    labels: dict[str, dict[str, str]] = {}

    @property
    def clips(self) -> list[str]:
        return list(dict.fromkeys(trial.clip for trial in self.trials))

    @property
    def pages_per_listener(self) -> int:
        return len(self.trials) // len(self.clips) * self.clips_per_listener

    @property
    def files(self) -> set[str]:
        return {name for each in self.trials for name in (*each.references, *each.stimuli.values())}

    def write(self, folder: Path) -> None:
        fields = self.model_dump(exclude_none=True)
        with replacing(folder / DESIGN_NAME) as temporary:
            text = json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=1)
            temporary.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / DESIGN_NAME
        try:
            fields = json.loads(path.read_bytes())
            refuse_other_version(path, fields["format_version"], supported=FORMAT_VERSION)
            return cls.model_validate(fields)
        except OSError as error:
            raise UnisynthError(
                f"{folder}: not a listening test ({DESIGN_NAME}: {error.strerror})"
            ) from error
        except (ValueError, TypeError, KeyError) as error:
            raise UnisynthError(f"{path}: is damaged, or is not a listening test's") from error


def refuse_other_version(path: Path, found: object, *, supported: int) -> None:
    if found != supported:
        from unisynth_jax.store.tensors import check_version  # It loads JAX; a server need not.

        check_version(path, found, supported=supported)
