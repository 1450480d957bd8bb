"""The singers of one line: a soloist, or a section of a choir."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.models.saved_singer import SavedSinger
from unisynth_jax.pipelines import mixdown
from unisynth_jax.pipelines.ensemble import Member
from unisynth_jax.pipelines.performance_files import EditFiles
from unisynth_jax.pipelines.rendering import Advance
from unisynth_jax.pipelines.vocalist import Vocalist
from unisynth_jax.scores import contour
from unisynth_jax.scores.performance import Performance
from unisynth_jax.scores.songs import Line, Sounds
from unisynth_jax.scores.timing import Layout

# Mezzo forte is then as loud as what `render` plays.
_GAIN_DB = 4.0
# Talkers draw out their consonants with their vowels. On a long note, a singer does not.
_LONGEST_TOLD_FRAMES = mels.frames_in(0.35)


@dataclasses.dataclass(frozen=True)
class Section:
    """`sounds` has the syllables that begin on each note, and `samples` is the song's length."""

    singer: SavedSinger
    line: Line
    sounds: Sequence[Sequence[Sounds]]
    edits: EditFiles
    samples: int

    def performance(self, member: Member) -> Performance:
        notes, frames = self.line.notes, mels.frame_count(self.samples)
        layout = Layout.of(notes, self.sounds, frames=frames)
        rng = np.random.default_rng(member.seed)
        told = layout.tokens._replace(
            beat_frames=np.minimum(layout.tokens.beat_frames, _LONGEST_TOLD_FRAMES)
        )
        own = Performance(
            layout.tokens.phone,
            layout.tokens.marks,
            layout.guided(self.singer.encode(told, member.style)[1]),
            contour.pitch_curve(notes, frames, member.expression, rng),
            contour.dynamics_db(notes, frames),
        )
        return self.edits.applied_to(own)

    def track(self, vocalist: Vocalist, members: Sequence[Member], advance: Advance) -> Spool:
        """`advance` is called with shares that sum to 1 for each member."""
        track = Spool(members[0].gains.shape)
        for member in members:
            own = self.performance(member)
            if len(members) > 1:
                own = own.scattered(np.random.default_rng([member.seed, 1]))
            mono = vocalist.sing(own, member.style, seed=member.seed, advance=advance)
            gains = member.gains * level.amplitude(_GAIN_DB)
            placed = mixdown.placed(mono, gains, samples=self.samples)
            track = Spool.from_blocks(track.added_to(placed), track.row_shape)
        return track
