"""A singer's examples: aligned phones with notes, and the frames that they became.

Speech has no score, so its vowels' own pitches stand for notes, and it is slowed toward song.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import QUIETEST_DB
from unisynth_jax.data.crops import Batch
from unisynth_jax.data.records import BLOCKS, STEP, Record, Widths
from unisynth_jax.features.framing import interpolate_rows
from unisynth_jax.features.pitch import semitones
from unisynth_jax.scores import phones, tokens

FIELDS = (
    *("f0_hz", "periodicity", "level_db", "content", "ppg", "mel", "scales", "filled_bands"),
    *("performer", "phones", "marks", "note_pitches"),
)

_FRAMES_PER_TOKEN = 5
# The encoder also reads this many phones before a crop's first.
_LEAD_TOKENS = 3
_SLOWED_SHARE = 0.6
_MOST_SLOWING = 2.6
_MOST_RIPPLE_SEMITONES = 1.5


def _token_count(frames: int) -> int:
    return frames // _FRAMES_PER_TOKEN + _LEAD_TOKENS


def shapes(frames: int, widths: Widths) -> dict[str, tuple[int, ...]]:
    count = _token_count(frames)
    tracks = ("owners", "f0_hz", "ripple", "periodicity", "level_db", "frame_weights")
    return {
        "tokens": (count, tokens.TOKEN_CHANNELS),
        "lengths": (count,),
        "length_weights": (count,),
        "places": (frames, tokens.PLACE_CHANNELS),
        **dict.fromkeys(tracks, (frames,)),
        "content": (frames, widths.content),
        "ppg": (frames, widths.ppg),
        "mel": (frames, mels.BANDS),
        "band_weights": (mels.BANDS,),
        "performer": (widths.performer,),
    }


def _held_semitones(f0_hz: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    (voiced,) = np.nonzero(f0_hz)
    return np.interp(np.arange(len(f0_hz)), voiced, semitones(f0_hz[voiced]))


class _Take:
    def __init__(self, record: Record) -> None:
        self._record, self.frames = record, len(record["phones"])
        changes = np.diff(record["phones"], prepend=phones.UNLABELLED - 1) != 0
        (self.starts,) = np.nonzero(changes | (record["marks"] & phones.PHONE_START > 0))
        self._lengths = np.diff(self.starts, append=self.frames)
        self._is_scored = record["note_pitches"].any()
        sung = _held_semitones(record["f0_hz"])
        # A median keeps glides between notes, so what is left is the consonants' doing.
        ripple = sung - ndimage.median_filter(sung, 15)
        self._ripple = np.clip(ripple, -_MOST_RIPPLE_SEMITONES, _MOST_RIPPLE_SEMITONES)
        written = record["note_pitches"][self.starts]
        self._pitch = np.where(
            written > 0, written, np.round(sung[self.starts + self._lengths // 2])
        )

    def _slowed(
        self, rng: np.random.Generator, phone: Int[np.ndarray, " tokens"]
    ) -> Float[np.ndarray, " tokens"]:
        if self._is_scored or rng.random() > _SLOWED_SHARE:
            return np.ones(len(phone))
        most = rng.uniform(1.3, _MOST_SLOWING)
        vowels = rng.uniform(1, most, len(phone))
        return np.where(np.isin(phone, tokens.VOWELS), vowels, most**0.3) ** (
            phone != tokens.SILENCE
        )

    def crop(self, first: int, frames: int, rng: np.random.Generator | None = None) -> Batch:
        """From the token `first` on. Frames with no label, or past the end, have no weight."""
        record = self._record
        wanted = first - _LEAD_TOKENS + np.arange(_token_count(frames))
        chosen = np.clip(wanted, 0, len(self.starts) - 1)
        starts, recorded = self.starts[chosen], self._lengths[chosen]
        known = (wanted == chosen) & (record["phones"][starts] != phones.UNLABELLED)
        phone = np.where(known, record["phones"][starts], tokens.SILENCE)
        marks = known * record["marks"][starts]
        voice = int(rng.integers(len(record["scales"]))) if rng else 0
        scale = record["scales"][voice]
        lengths = np.rint(recorded * (self._slowed(rng, phone) if rng else 1)).astype(int)

        told = tokens.Tokens.timed(phone, marks, self._pitch[chosen] + 12 * np.log2(scale), lengths)
        beat = np.cumsum(tokens.on_beat(phone, marks))

        shown = np.where(wanted >= first, lengths, 0)
        shown[-1] = max(shown[-1], frames)
        own, share = tokens.owners(shown)[:frames], tokens.shares_done(shown)[:frames]
        places = np.clip(starts[own] + share * recorded[own] - 0.5, 0, self.frames - 1)
        nearest = np.rint(places).astype(int)
        span = np.s_[nearest.min() : nearest.max() + 2]

        def smoothly(views: np.ndarray) -> np.ndarray:
            """The mean of what two voices gave holds less of either."""
            return interpolate_rows(views[:, span].astype(np.float32).mean(0), places - span.start)

        level_db = np.maximum(record["level_db"][nearest], QUIETEST_DB)
        whole = known & (np.arange(len(known)) < len(known) - 1)
        crop = {
            "tokens": told.channels(),
            "lengths": lengths,
            # A score gives the length of its rests, and a cut beat has a wrong length.
            "length_weights": known & (phone != tokens.SILENCE) & (beat > 0) & (beat < beat[-1]),
            "places": tokens.place_channels(shown)[:frames],
            "owners": own,
            "f0_hz": scale * record["f0_hz"][nearest],
            "ripple": self._ripple[nearest],
            "periodicity": record["periodicity"][nearest],
            "level_db": level_db,
            "frame_weights": whole[own] * np.where(phone[own] == tokens.SILENCE, 0.3, 1),
            "content": STEP * smoothly(record["content"]),
            "ppg": smoothly(record["ppg"]),
            "mel": record["mel"][voice, nearest],
            "band_weights": np.arange(mels.BANDS) < record["filled_bands"][voice],
            "performer": record["performer"][voice, nearest[frames // 2] * BLOCKS // self.frames],
        }
        return {name: each.astype(np.float32) for name, each in crop.items()}


def tiles(records: Sequence[Record], frames: int) -> Iterator[Batch]:
    """The recordings as they are, in order: what evaluation uses."""
    for take in map(_Take, records):
        firsts = np.searchsorted(take.starts, np.arange(0, take.frames, frames), side="right") - 1
        for first in np.unique(firsts):
            yield take.crop(first, frames)


def one_pass(rng: np.random.Generator, records: Sequence[Record], frames: int) -> Iterator[Batch]:
    """Shuffled crops that add up to twice the takes' length, since most are slowed."""
    takes = [_Take(record) for record in records]
    counts = np.array([-(-2 * take.frames // frames) for take in takes], int)
    for index in rng.permutation(np.arange(len(takes)).repeat(counts)):
        starts, total = takes[index].starts, takes[index].frames
        last = np.searchsorted(starts, max(total - frames // 2, 1))
        yield takes[index].crop(int(rng.integers(last)), frames, rng)
