"""The files that the page has sent: recordings, scores and saved voices."""

import asyncio
import secrets
import shutil
import weakref
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Any, Literal

from unisynth_jax.atomic import replacing
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import previews
from unisynth_jax.store import voice_file
from unisynth_jax.studio import names

Kind = Literal["audio", "reference", "score"]

MOST_BYTES = 2 << 30
MOST_CLIPS = 50
_LONGEST_NAME = 200
# Only these tell a reader anything. Other files are known by their content.
_SUFFIXES = {"audio": (), "reference": (voice_file.SUFFIX,), "score": (".mid", ".midi", ".ust")}


class Clip:
    """Its files last as long as it does: while it is listed, or a job holds it."""

    def __init__(self, home: Path, name: str, kind: Kind) -> None:
        self.id, self.kind, self.seconds = secrets.token_hex(8), kind, 0.0
        self.name = names.tidy(name)[-_LONGEST_NAME:] or "Untitled"
        suffix = "".join(each for each in _SUFFIXES[kind] if self.name.lower().endswith(each))
        self.path = home / self.id / f"upload{suffix}"
        self.playback = home / self.id / "playback.wav"
        weakref.finalize(self, shutil.rmtree, home / self.id, ignore_errors=True)

    @property
    def title(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    def open(self) -> None:
        """Refuses audio that cannot be read, and makes the copy that the page plays."""
        if self.path.suffix == voice_file.SUFFIX:
            voice = voice_file.read_voice(self.path)
            self.seconds = voice.seconds
            with replacing(self.playback) as temporary:
                temporary.write_bytes(previews.playback_of(voice))
        elif self.kind != "score":
            recording = read_recording(self.path)
            self.seconds = recording.seconds
            previews.write_playback(recording, self.playback)

    def described(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "title": self.title, "seconds": self.seconds}


class Clips:
    """The newest `MOST_CLIPS`."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._listed: dict[str, Clip] = {}

    async def receive(self, name: str, kind: Kind, chunks: AsyncIterable[bytes]) -> Clip:
        clip = Clip(self._home, name, kind)
        try:
            with names.calling({clip.path: clip.name, clip.playback: clip.name}):
                with replacing(clip.path) as temporary, temporary.open("wb") as file:
                    async for chunk in chunks:
                        file.write(chunk)
                await asyncio.to_thread(clip.open)
        except BaseException:
            # The traceback would keep the clip, and so its files, for a while.
            shutil.rmtree(clip.path.parent, ignore_errors=True)
            raise
        self._listed[clip.id] = clip
        for oldest in list(self._listed)[:-MOST_CLIPS]:
            self.forget(oldest)
        return clip

    def get(self, clip_id: str) -> Clip:
        if not (clip := self._listed.get(clip_id)):
            raise UnisynthError("That file is no longer in the studio; add it again.")
        return clip

    def forget(self, clip_id: str) -> None:
        self._listed.pop(clip_id, None)

    def described(self) -> list[dict[str, Any]]:
        return [clip.described() for clip in list(self._listed.values())]
