"""What the page can ask for, and the pipeline that each order calls.

An order's plain fields are its pipeline's own options, and the pipeline checks them.
"""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pydantic

import unisynth_jax
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import previews
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.voice import Reference
from unisynth_jax.studio.clips import Clip, Clips
from unisynth_jax.studio.library import Library

Progress = Callable[..., None]
_Form = TypeVar("_Form")
_CLIP_FIELDS = {"source", "accompaniment", "like"}


@functools.cache
def can_separate() -> bool:
    return importlib.util.find_spec("demucs") is not None


@dataclasses.dataclass(frozen=True)
class Shelf:
    """All that an order can draw on."""

    clips: Clips
    library: Library
    model: PathLike | None
    vocoder: PathLike | None
    demucs: PathLike | None


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Taken when the order is placed, so that a later delete or rename cannot spoil it."""

    clips: dict[str, Clip]
    voice: list[Reference]
    voice_name: str
    models: dict[str, PathLike | None]

    @property
    def names(self) -> dict[Path, str]:
        return {clip.path: clip.name for clip in self.clips.values()}


@dataclasses.dataclass(frozen=True)
class Made:
    """What a pipeline left.

    Attributes:
        stems: More files to download.
        vocal: The file to draw in place of the result, if that is a mix.
        original: The audio to compare with, if it is not the source.
        remarks: What the user should know.
    """

    stems: tuple[Path, ...] = ()
    vocal: Path | None = None
    original: Path | None = None
    remarks: tuple[str, ...] = ()


def parse(form: pydantic.TypeAdapter[_Form], body: str | bytes) -> _Form:
    try:
        return form.validate_json(body)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        field = next((each for each in fault["loc"][::-1] if isinstance(each, str)), "request")
        raise UnisynthError(f"{field}: {fault['msg']}") from error


def _moved(what: str, *semitones: float) -> tuple[str, ...]:
    shifts = " and ".join(f"{round(shift, 1):+g}" for shift in semitones)
    return (f"{what} moved by {shifts} semitones.",) if any(round(s, 1) for s in semitones) else ()


class Form(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class VoiceChoice(Form):
    """A voice of the library, or uploaded `references`."""

    voice: str = ""
    references: tuple[str, ...] = ()

    def inputs(self, shelf: Shelf) -> Inputs:
        if bool(self.voice) == bool(self.references):
            raise UnisynthError("Choose a saved voice, or add a recording of one.")
        models = {"model": shelf.model, "vocoder": shelf.vocoder}
        if self.voice:
            entry = shelf.library.get(self.voice)
            return Inputs({}, [entry.read()], entry.name, models)
        clips = {each: shelf.clips.get(each) for each in self.references}
        paths: list[Reference] = [clip.path for clip in clips.values()]
        return Inputs(clips, paths, clips[self.references[0]].title, models)


class Order(Form):
    task: str
    source: str
    format: Literal["wav", "flac", "mp3"] = "wav"
    seed: int | None = None

    def inputs(self, shelf: Shelf) -> Inputs:
        chosen = Inputs({}, [], "", {})
        if isinstance(self, VoiceChoice):
            chosen = VoiceChoice.inputs(self, shelf)
        ids = self.model_dump(include=_CLIP_FIELDS, exclude_none=True)
        clips = {field: shelf.clips.get(each) for field, each in ids.items()}
        return dataclasses.replace(chosen, clips=clips | chosen.clips)

    def _given(self) -> dict[str, Any]:
        own = {"task", "source", "format", *VoiceChoice.model_fields}
        return self.model_dump(exclude=own, exclude_none=True)

    def settings(self) -> tuple[str, ...]:
        """A line that tells one take from another, unless other words have said it all."""
        words = [
            name.replace("_", " ") + ("" if value is True else f" {value}".removesuffix(".0"))
            for name, value in self._given().items()
            if name not in {*_CLIP_FIELDS, "transpose", "technique", "text"}
        ]
        return (f"Settings: {', '.join(words)}.",) if words else ()

    def options(self, inputs: Inputs) -> dict[str, Any]:
        """Those left out take the pipeline's defaults."""
        given = self._given()
        paths = {field: inputs.clips[field].path for field in _CLIP_FIELDS & set(given)}
        return given | paths | inputs.models

    def manner(self, inputs: Inputs) -> str:
        """What tells this result from others of its source."""
        return inputs.voice_name

    @property
    def is_mix(self) -> bool:
        """Whether the source holds more than a voice, so that it has no one pitch."""
        return False

    def run(self, inputs: Inputs, output: Path, progress: Progress) -> Made:
        raise NotImplementedError


class _Voiced(Order, VoiceChoice):
    transpose: str | None = None
    steps: int | None = None
    guidance: float | None = None


class Convert(_Voiced):
    task: Literal["convert"]

    def run(self, inputs: Inputs, output: Path, progress: Progress) -> Made:
        source, options = inputs.clips["source"].path, self.options(inputs)
        (made,) = unisynth_jax.convert(source, inputs.voice, output, progress=progress, **options)
        return Made(remarks=_moved("The pitch", *made.semitones))


class Cover(_Voiced):
    """`source` is the vocal if there is an `accompaniment`, and else the whole song."""

    task: Literal["cover"]
    accompaniment: str | None = None

    @property
    def is_mix(self) -> bool:
        return self.accompaniment is None

    def inputs(self, shelf: Shelf) -> Inputs:
        inputs, demucs = super().inputs(shelf), shelf.demucs if self.is_mix else None
        return dataclasses.replace(inputs, models=inputs.models | {"demucs": demucs})

    def run(self, inputs: Inputs, output: Path, progress: Progress) -> Made:
        source, options = inputs.clips["source"].path, self.options(inputs)
        options["song" if self.is_mix else "vocals"] = source
        made = unisynth_jax.cover(
            voice=inputs.voice,
            output=output,
            stems=output.parent / "stems",
            progress=progress,
            **options,
        )
        original = None
        if not self.is_mix:
            original = output.with_name("original.wav")
            previews.write_playback(previews.mix_of(source, options["accompaniment"]), original)
        remarks = _moved("The vocal", made.semitones)
        remarks += _moved("The accompaniment", made.accompaniment_semitones)
        return Made(made.stems, made.stems[0], original, remarks)


class Sing(_Voiced):
    """`source` is the score."""

    task: Literal["sing"]
    with_accompaniment: bool | None = None
    choir: int | None = None
    tempo: float | None = None
    vibrato: float | None = None
    language: str | None = None
    parts: str | None = None
    verse: str | None = None

    def run(self, inputs: Inputs, output: Path, progress: Progress) -> Made:
        score, stems = inputs.clips["source"].path, output.parent / "stems"
        made = unisynth_jax.sing(
            score, inputs.voice, output, stems=stems, progress=progress, **self.options(inputs)
        )
        remarks = (*_moved("The melody", made.semitones), *made.remark_lines)
        return Made(made.files if len(made.files) > 1 else (), made.files[0], remarks=remarks)


class Restyle(Order):
    task: Literal["restyle"]
    technique: str | None = None
    like: str | None = None
    strength: float | None = None
    start: float | None = None
    end: float | None = None

    def manner(self, inputs: Inputs) -> str:
        if self.like is not None:
            return f"like {inputs.clips['like'].title}"
        return (self.technique or "").replace("_", " ")

    def run(self, inputs: Inputs, output: Path, progress: Progress) -> Made:
        source = inputs.clips["source"].path
        unisynth_jax.restyle(source, output, progress=progress, **self.options(inputs))
        return Made()


class Clarify(Order):
    task: Literal["clarify"]
    text: str | None = None
    language: str | None = None
    strength: float | None = None
    keep_timing: bool | None = None
    always: bool | None = None

    def manner(self, inputs: Inputs) -> str:
        return "clarified"

    def run(self, inputs: Inputs, output: Path, progress: Progress) -> Made:
        source = inputs.clips["source"].path
        (made,) = unisynth_jax.clarify(source, output, progress=progress, **self.options(inputs))
        unchanged = "It measures as clear, and was left as it was. More settings can overrule that."
        return Made(remarks=() if made.rounds else (unchanged,))


ORDERS: pydantic.TypeAdapter[Order] = pydantic.TypeAdapter(
    Annotated[Convert | Cover | Sing | Restyle | Clarify, pydantic.Field(discriminator="task")]
)


def rehearse(shelf: Shelf) -> None:
    """Converts a short buzz, so that the first real job finds the networks loaded and compiled."""
    buzz = (np.arange(48_000) % 100 / 500 - 0.1, 16_000)  # 3 s of a sawtooth at 160 Hz.
    unisynth_jax.convert_array(*buzz, buzz, model=shelf.model, vocoder=shelf.vocoder)
