"""Records of mixes and instrumentals: the whole sound, its notes, and what is known of a voice."""

import dataclasses
import itertools

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import level, passages
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB
from unisynth_jax.data import records
from unisynth_jax.data.measuring import Heard, NoVoiceError
from unisynth_jax.data.prepared import Kind
from unisynth_jax.data.records import BLOCKS, Record, Widths
from unisynth_jax.data.takes import Take
from unisynth_jax.features import spectra
from unisynth_jax.features.version import Timbre
from unisynth_jax.models.system import System

_SHORTEST_FRAMES = mels.frames_in(0.4)


def _voice(take: Take, system: System, rng: np.random.Generator) -> Record:
    """The stem, measured as a vocal would be. It is empty if nobody sings."""
    vocal = take.audio if take.vocal is None else take.vocal
    levels_db = level.frame_levels_db(Spool.of(vocal))
    gain_db = level.stem_gain_db(levels_db)
    alone = dataclasses.replace(take, audio=vocal * level.amplitude(gain_db))
    try:
        heard = Heard(alone, track=system.track_pitch)
    except NoVoiceError:
        return {}
    # A scaled voice would contradict the roll.
    if system.paper:
        measured = heard.measure(system.paper, views=1, scaled=False)
        voice = vars(measured) | {"ppg": measured.content}
    else:
        measured = heard.measure(system.content_extractor, scaled=False)
        voice = records.make_record(rng, measured, system)
    return voice | {"voice_level_db": levels_db - level.STANDARD_DB}


def _versions(
    timbre: Timbre, active: Bool[np.ndarray, " frames"]
) -> Float[np.ndarray, "blocks performer"]:
    """For each block, from the frames that a voice would take as its reference."""
    frames = np.arange(len(active))
    edges = np.linspace(0, len(active), BLOCKS + 1, dtype=int)
    others = (
        active & records.away_from(slice(*each), frames) for each in itertools.pairwise(edges)
    )
    return np.array([timbre.version(each if each.any() else active) for each in others])


def record_music(take: Take, system: System, rng: np.random.Generator, *, kind: Kind) -> Record:
    """Where nobody sings, the voice's conditions are zero and the performer is the version."""
    if len(take) < _SHORTEST_FRAMES:
        raise NoVoiceError("holds too little sound")
    assert take.labels
    audio, fields = Spool.of(take.audio), records.schema(Widths.of(system, kind))
    mel, levels_db = spectra.mel_of(audio), level.frame_levels_db(audio)
    active = passages.sounding(levels_db)
    record: Record = {
        name: np.zeros([size or len(take) for size in field.shape], field.dtype)
        for name, field in fields.items()
    }
    record["voice_level_db"] += QUIETEST_DB
    record |= (voice := _voice(take, system, rng) if kind == "mix" else {})
    if system.paper:
        record["performer"] = records.trill_by_block(system.paper.trill, take)[None]
    elif not voice:
        record["performer"] = _versions(Timbre(mel, levels_db), active)[None]
    record |= {
        "scales": [1],
        "mel": mel[None],
        "filled_bands": [spectra.filled_bands(mel, active)],
        "power_shares": records.power_shares(mel[None, active]),
        "level_db": levels_db - level.STANDARD_DB,
        "notes": take.labels.notes.rows,
    }
    return {name: np.asarray(record[name], field.dtype) for name, field in fields.items()}
