"""`ratings.sqlite`: the listeners, the pages drawn for each, and what they answered."""

import contextlib
import dataclasses
import hashlib
import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.design import Design, refuse_other_version

FORMAT_VERSION = 1
DATABASE_NAME = "ratings.sqlite"
MOST_LISTENERS = 10_000

_APPLICATION_ID = int.from_bytes(b"UniL")
_SCHEMA = (
    "CREATE TABLE test (id TEXT NOT NULL)",
    """CREATE TABLE listeners (
        id INTEGER PRIMARY KEY, code_sha256 TEXT NOT NULL UNIQUE,
        pages_done INTEGER NOT NULL DEFAULT 0, pages TEXT NOT NULL)""",
    """CREATE TABLE ratings (
        listener INTEGER NOT NULL, page INTEGER NOT NULL, trial INTEGER NOT NULL,
        aspect TEXT NOT NULL, stimulus TEXT NOT NULL, value INTEGER NOT NULL,
        given_utc TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        PRIMARY KEY (listener, page, aspect, stimulus)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# 80 bits, without the letters that pass for digits.
_CODE_ALPHABET, _CODE_LENGTH = "0123456789ABCDEFGHJKMNPQRSTVWXYZ", 16
_WAIT_S = 10


class Page(NamedTuple):
    trial: int
    stimuli: list[str]


@dataclasses.dataclass(frozen=True)
class Listener:
    id: int
    pages_done: int
    pages: list[Page]


class Rating(NamedTuple):
    listener: int
    page: int
    trial: int
    aspect: str
    stimulus: str
    value: int
    given_utc: str


def _digest(code: str) -> str:
    typed = code.upper().translate(str.maketrans("OIL", "011", "- "))
    return hashlib.sha256(typed.encode()).hexdigest()


def _draw_pages(design: Design) -> list[Page]:
    """Whole clips are drawn, so that a listener hears every system on the same ones."""
    random = secrets.SystemRandom()
    clips = set(random.sample(design.clips, design.clips_per_listener))
    pages = [
        Page(number, random.sample(list(trial.stimuli), len(trial.stimuli)))
        for number, trial in enumerate(design.trials)
        if trial.clip in clips
    ]
    return random.sample(pages, len(pages))


@dataclasses.dataclass(frozen=True)
class Transaction:
    _sql: sqlite3.Connection

    def add_listener(self, design: Design) -> str | None:
        """Returns their private code, or None if the test is full."""
        if self._sql.execute("SELECT count(*) FROM listeners").fetchone()[0] >= MOST_LISTENERS:
            return None
        letters = "".join(secrets.choice(_CODE_ALPHABET) for _ in range(_CODE_LENGTH))
        self._sql.execute(
            "INSERT INTO listeners (code_sha256, pages) VALUES (?, ?)",
            (_digest(letters), json.dumps(_draw_pages(design))),
        )
        return "-".join(letters[start : start + 4] for start in range(0, _CODE_LENGTH, 4))

    def listener(self, code: str) -> Listener | None:
        row = self._sql.execute(
            "SELECT id, pages_done, pages FROM listeners WHERE code_sha256 = ?", (_digest(code),)
        ).fetchone()
        return row and Listener(row[0], row[1], [Page(*each) for each in json.loads(row[2])])

    def answers(self, listener: Listener) -> dict[tuple[str, str], int]:
        """Those on the listener's open page, by aspect and stimulus."""
        rows = self._sql.execute(
            "SELECT aspect, stimulus, value FROM ratings WHERE listener = ? AND page = ?",
            (listener.id, listener.pages_done),
        )
        return {(aspect, stimulus): value for aspect, stimulus, value in rows}

    def rate(self, listener: Listener, aspect: str, values: Mapping[str, int]) -> None:
        place = (listener.id, listener.pages_done, listener.pages[listener.pages_done].trial)
        self._sql.executemany(
            "REPLACE INTO ratings (listener, page, trial, aspect, stimulus, value) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            [(*place, aspect, stimulus, value) for stimulus, value in values.items()],
        )

    def turn_page(self, listener: Listener) -> Listener:
        done = listener.pages_done + 1
        self._sql.execute("UPDATE listeners SET pages_done = ? WHERE id = ?", (done, listener.id))
        return dataclasses.replace(listener, pages_done=done)

    def pages_done(self) -> dict[int, int]:
        return dict(self._sql.execute("SELECT id, pages_done FROM listeners"))

    def ratings(self) -> list[Rating]:
        return [Rating(*row) for row in self._sql.execute("SELECT * FROM ratings")]


class Database:
    """Any thread may use it. The default journal keeps every commit in the one file."""

    def __init__(self, folder: Path, test_id: str) -> None:
        self.path, self._test_id = folder / DATABASE_NAME, test_id
        # SQLite's own waiting is by sleeping and trying again, which starves some under load.
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _open(self, *, writes: bool, creates: bool = False) -> Iterator[sqlite3.Connection]:
        """Opened for each use: if the file is moved, a write fails and is not lost unseen."""
        uri = f"{self.path.absolute().as_uri()}?mode={'rwc' if creates else 'rw'}"
        try:
            with (
                self._lock,
                contextlib.closing(sqlite3.connect(uri, _WAIT_S, uri=True)) as sql,
                sql,
            ):
                sql.execute("PRAGMA synchronous = FULL")
                sql.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                if creates and not sql.execute("SELECT 1 FROM sqlite_master").fetchone():
                    for statement in _SCHEMA:
                        sql.execute(statement)
                if sql.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                    raise UnisynthError(f"{self.path}: is not a listening test's database")
                version = sql.execute("PRAGMA user_version").fetchone()[0]
                refuse_other_version(self.path, version, supported=FORMAT_VERSION)
                yield sql
        except sqlite3.Error as error:
            raise UnisynthError(f"{self.path}: cannot be used ({error})") from error

    def _is_own(self, sql: sqlite3.Connection) -> bool:
        return sql.execute("SELECT id FROM test").fetchone() == (self._test_id,)

    def _refuse_ratings(self, sql: sqlite3.Connection) -> None:
        if count := sql.execute("SELECT count(*) FROM ratings").fetchone()[0]:
            raise UnisynthError(
                f"{self.path}: holds {count} ratings of another build, which are never replaced; "
                "use another folder"
            )

    def check_claimable(self) -> None:
        if self.path.exists():
            with self._open(writes=False) as sql:
                self._refuse_ratings(sql)

    def claim(self) -> None:
        """Makes the database, or takes over one that holds no rating."""
        with self._open(writes=True, creates=True) as sql:
            if not self._is_own(sql):
                self._refuse_ratings(sql)
                sql.execute("DELETE FROM listeners")
                sql.execute("DELETE FROM test")
                sql.execute("INSERT INTO test VALUES (?)", (self._test_id,))

    @contextlib.contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[Transaction]:
        """On exit, what was written is on disk. After an exception, none of it is."""
        with self._open(writes=writes) as sql:
            if not self._is_own(sql):
                raise UnisynthError(
                    f"{self.path}: belongs to another build of the test; "
                    "after a rebuild, start the server again"
                )
            yield Transaction(sql)
