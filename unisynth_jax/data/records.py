"""Records: a take's mels with all their conditions, so that a crop is little more than a slice."""

import itertools
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Int8

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB, Conditions
from unisynth_jax.data import augment
from unisynth_jax.data.measuring import Heard, Measured
from unisynth_jax.data.prepared import MUSIC, Kind
from unisynth_jax.data.takes import Take
from unisynth_jax.features import reference, trill
from unisynth_jax.features.analysis import Posteriors
from unisynth_jax.features.content import voice_offset
from unisynth_jax.models.system import System
from unisynth_jax.scores import phones, roll
from unisynth_jax.scores.notes import COLUMNS

# Arrays, but for the `notes` of a record that is read for its roll, which are `Notes`.
Record = dict[str, Any]

# The wide conditions are whole numbers of this step. Training adds far more noise than it does.
STEP = np.float32(1 / 16)
# Each block of a take has the rest of the take as its reference.
BLOCKS = 8
# Nearer reference frames would hand the model the very sound that it must make.
_GUARD_FRAMES = mels.frames_in(0.8)
_CONTENT_NOISE = 0.3


class Field(NamedTuple):
    """None in `shape` stands for the frames, or the notes."""

    dtype: Any
    shape: tuple[int | None, ...]
    doc: str

    def read(self, raw: bytes) -> np.ndarray:
        return np.frombuffer(raw, self.dtype).reshape([size or -1 for size in self.shape])


# Stored beside a record, so that it can be measured again for a later model.
KEPT = {
    "audio": Field(np.float16, (None,), f"Mono, {mels.RATE_HZ} Hz, at an active level of -24 dBFS"),
    "places": Field(np.int32, (None,), "Each frame's number in its clip"),
    "phones": Field(np.int8, (None,), "Each frame's phone class; -1 where it has no label"),
}
# Also kept, in a corpus that was prepared with `--align`.
ALIGNED = {
    "marks": Field(np.int8, (None,), "On a phone's first frame: 1, +2 word, +4 stress, +8 note"),
    "note_pitches": Field(np.int8, (None,), "The score's MIDI pitch, in the sung octave; or 0"),
}


class Widths(NamedTuple):
    """The conditions' channels. The paper's extractors give no `content`, and have 0 there.

    Only music has `notes`. `voices` and `views` count the starter's augmentations.
    """

    content: int
    ppg: int = len(phones.PHONES)
    performer: int = reference.PERFORMER_CHANNELS
    notes: int = 0
    voices: int = 3
    views: int = 2

    @classmethod
    def of(cls, system: System, kind: Kind = "speech") -> Self:
        notes = COLUMNS * (kind in MUSIC)
        if system.paper:
            return cls(0, system.paper.channels, system.paper.trill.channels, notes, 1, 1)
        voices, views = {"mix": (1, 2), "instrumental": (1, 1)}.get(kind, (3, 2))
        return cls(system.config.content.channels, notes=notes, voices=voices, views=views)


def schema(widths: Widths) -> dict[str, Field]:
    """The paper's records hold the recording alone, and nothing that only the starter reads."""
    voices, views = widths.voices, widths.views
    fields = {
        "scales": Field(np.float32, (voices,), "Each voice's factor on pitch and formants"),
        "mel": Field(np.float16, (voices, None, mels.BANDS), "Voice 0 is the recording"),
        "filled_bands": Field(np.int32, (voices,), "Bands under the recording's bandwidth"),
        "power_shares": Field(np.float32, (voices, mels.BANDS), "Each band's part of the level"),
        "f0_hz": Field(np.float32, (None,), "0 where unvoiced"),
        "periodicity": Field(np.float32, (None,), "From 0 (noise) to 1"),
        "level_db": Field(np.float32, (None,), "0 at the active level"),
        "ppg": Field(np.float16, (views, None, widths.ppg), "View 1 is another voice"),
        "content": Field(np.int8, (views, None, widths.content), "In sixteenths"),
        "hint": Field(np.int8, (voices, views, None, reference.HINT_CHANNELS), "In sixteenths"),
        "performer": Field(np.float32, (voices, BLOCKS, widths.performer), "For each eighth"),
        "voice_level_db": Field(np.float32, (None,), "The vocal's own `level_db`"),
        "notes": Field(
            np.float64,
            (None, widths.notes),
            "Onset and offset in the clip's seconds, pitch, velocity, program, and 1 for a drum",
        ),
    }
    absent = [] if widths.content else ["power_shares", "content", "hint"]
    absent += [] if widths.notes else ["voice_level_db", "notes"]
    return {name: field for name, field in fields.items() if name not in absent}


def roll_of(record: Record, start: int, frames: int) -> Float[np.ndarray, "frames packed"]:
    """That of no notes for a vocal, and past a record's end."""
    rows = roll.empty_roll(frames)
    if "notes" in record:
        places = record["places"][start : start + frames]
        rows[: len(places)] = roll.piano_roll(record["notes"], places)
    return rows


def heard_as(measured: Measured, posteriors: Posteriors, *, view: int) -> Conditions:
    content = measured.content[view].astype(np.float32)
    offset = voice_offset(content[measured.active].sum(0), int(measured.active.sum()))
    ppg, level_db = posteriors(content), measured.levels_db - level.STANDARD_DB
    return Conditions(measured.f0_hz, measured.periodicity, level_db, content - offset, ppg)


def bank_of(measured: Measured, recorded: Conditions, *, voice: int) -> reference.Bank:
    return reference.Bank.of(
        recorded._replace(f0_hz=recorded.f0_hz * measured.scales[voice]),
        mel=measured.mel[voice],
        envelope=measured.envelope[voice],
        filled_bands=measured.filled_bands[voice],
        active=measured.active,
    )


def away_from(block: slice, frames: Int[np.ndarray, " frames"]) -> Bool[np.ndarray, " frames"]:
    guard = min(_GUARD_FRAMES, block.stop - block.start)
    return (frames < block.start - guard) | (frames > block.stop + guard)


def reference_rows(
    rng: np.random.Generator, block: slice, sounding: Bool[np.ndarray, " rows"]
) -> np.ndarray:
    """The bank's rows that may speak for a block: sometimes only a few seconds of them."""
    away = away_from(block, np.arange(len(sounding)) * reference.BANK_STRIDE)
    (rows,) = np.nonzero(away & sounding if (away & sounding).any() else away)
    if rng.random() < 0.2:
        wanted = mels.frames_in(rng.uniform(2, 10)) // reference.BANK_STRIDE
        rows = np.roll(rows, rng.integers(len(rows)))[:wanted]
    return rows


def _stepped(values: Float[np.ndarray, "*shape"]) -> Int8[np.ndarray, "*shape"]:
    return np.clip(np.rint(values / STEP), -127, 127).astype(np.int8)


def power_shares(
    envelope: Float[np.ndarray, "voices frames bands"],
) -> Float[np.ndarray, "voices bands"]:
    power = np.exp(2 * envelope.astype(np.float32)).mean(1) * mels.BAND_WIDTH_HZ
    return power / power.sum(1, keepdims=True)


def make_record(rng: np.random.Generator, measured: Measured, system: System) -> Record:
    voices, frames, _ = measured.mel.shape
    views = [heard_as(measured, system.posteriors, view=i) for i in range(len(measured.content))]
    sounding = np.asarray(views[0].level_db)[:: reference.BANK_STRIDE] > QUIETEST_DB
    edges = np.linspace(0, frames, BLOCKS + 1, dtype=int)
    hint = np.empty((voices, len(views), frames, reference.HINT_CHANNELS), np.int8)
    performer = np.empty((voices, BLOCKS, reference.PERFORMER_CHANNELS), np.float32)
    for voice, scale in enumerate(measured.scales):
        bank = bank_of(measured, views[0], voice=voice)
        for number, block in enumerate(itertools.starmap(slice, itertools.pairwise(edges))):
            profile = reference.Profile(
                bank.select(reference_rows(rng, block, sounding)), system.features["average_voice"]
            )
            performer[voice, number] = profile.performer
            for view, whole in enumerate(views):
                given = {
                    name: np.array(getattr(whole, name)[None, block])
                    for name in ("periodicity", "level_db", "content", "ppg")
                }
                given["f0_hz"] = scale * whole.f0_hz[None, block]
                # A hint from clean conditions would give away what their noise is there to hide.
                augment.disturb(rng, given, content_noise=_CONTENT_NOISE)
                hinted = profile.hint(Conditions.of(given).map_frames(lambda rows: rows[0]))
                hint[voice, view, block] = _stepped(hinted)
    conditions = {
        "power_shares": power_shares(measured.envelope[:, measured.active]),
        "ppg": [view.ppg for view in views],
        "content": _stepped(np.array([view.content for view in views])),
        "hint": hint,
        "performer": performer,
    }
    return _record(measured, conditions, Widths.of(system))


def _record(measured: Measured, conditions: dict[str, Any], widths: Widths) -> Record:
    record = vars(measured) | {"level_db": measured.levels_db - level.STANDARD_DB} | conditions
    return {name: np.asarray(record[name], field.dtype) for name, field in schema(widths).items()}


def trill_by_block(model: trill.Trill, take: Take) -> Float[np.ndarray, "blocks performer"]:
    """The mean of the rows that are centred outside each block; of all, in a very short take."""
    rows = np.concatenate(list(model.frames(Spool.of(take.audio))))
    blocks = trill.centres_s(len(rows)) * mels.FRAME_RATE_HZ * BLOCKS // len(take)
    others = (rows[blocks != block] for block in range(BLOCKS))
    return np.array([(each if len(each) else rows).mean(0) for each in others])


def record_take(
    take: Take,
    system: System,
    rng: np.random.Generator,
    *,
    views: int = 2,
    scaled: bool = True,
) -> Record:
    """With the system's own extractors. `views` and `scaled` are the starter's augmentations."""
    heard = Heard(take, track=system.track_pitch)
    if not system.paper:
        measured = heard.measure(system.content_extractor, views=views, scaled=scaled)
        return make_record(rng, measured, system)
    measured = heard.measure(system.paper, views=1, scaled=False)
    performer = trill_by_block(system.paper.trill, take)[None]
    return _record(measured, {"ppg": measured.content, "performer": performer}, Widths.of(system))
