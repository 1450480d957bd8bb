"""Standard MIDI files, to notes and back."""

import collections
import io
import operator
import os
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import mido
import numpy as np

from unisynth_jax.atomic import replacing
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.keyboard import Keyboard
from unisynth_jax.scores.notes import Notes

DRUM_CHANNEL = 9
_PITCHED_CHANNELS = [channel for channel in range(16) if channel != DRUM_CHANNEL]
_SUSTAIN, _RESET_CONTROLLERS, _ALL_OFF = 64, 121, (120, 123)
_FIRST_TEMPO_US = 500_000
_TICKS_PER_BEAT = 960
_TICKS_PER_S = _TICKS_PER_BEAT * 1e6 / _FIRST_TEMPO_US

# Its time in seconds, its tick, its track, the keyboard that it is for, and the message.
Event = tuple[float, int, int, Hashable, Any]


def _own_programs(track: mido.MidiTrack) -> dict[int, int]:
    """The first program of each channel on which it has notes."""
    played = {message.channel for message in track if message.type == "note_on"}
    changes = (message for message in reversed(track) if message.type == "program_change")
    return {each.channel: each.program for each in changes if each.channel in played}


def _events(file: mido.MidiFile) -> Iterator[tuple[int, int, Hashable, Any]]:
    """Each message with its tick, its track, and the keyboard that it is for, if any.

    Tracks on one channel share a keyboard and its pedal, as a pianist's hands do. But sequencers
    also put every instrument on channel 1, so a track that sets another program has its own.
    """
    shared: dict[tuple[int, int], int] = {}
    for number, track in enumerate(file.tracks):
        tick, port, own = 0, 0, _own_programs(track)
        for message in track:
            tick += message.time
            port = message.port if message.type == "midi_port" else port
            if message.is_meta or not hasattr(message, "channel"):
                yield tick, number, None, message
                continue
            program = own.get(message.channel)
            if (
                program is not None
                and shared.setdefault((port, message.channel), program) == program
            ):
                program = None
            yield tick, number, (port, message.channel, program), message


def _timed(file: mido.MidiFile) -> Iterator[Event]:
    """All tracks' events in order, timed in seconds."""
    # A negative division counts SMPTE frames, whatever the tempo.
    division = file.ticks_per_beat
    tick_s = _FIRST_TEMPO_US / 1e6 / division
    if division < 0:
        tick_s = 1 / ({29: 29.97}.get(-(division >> 8), -(division >> 8)) * (division & 255))
    since_tick, since_s = 0, 0.0
    for tick, track, player, message in sorted(_events(file), key=operator.itemgetter(0)):
        now_s = since_s + (tick - since_tick) * tick_s
        if message.type == "set_tempo" and division > 0:
            since_tick, since_s, tick_s = tick, now_s, message.tempo / 1e6 / division
        yield now_s, tick, track, player, message


def _play(keyboard: Keyboard, message: Any, now_s: float) -> None:
    is_drum = message.channel == DRUM_CHANNEL
    if message.type == "note_on" and message.velocity:
        keyboard.press(now_s, message.note, message.velocity, is_drum)
    elif message.type in ("note_on", "note_off"):
        keyboard.release(now_s, message.note)
    elif message.type == "program_change":
        keyboard.program = message.program
    elif message.is_cc(_SUSTAIN) and not is_drum:
        keyboard.pedal(now_s, message.value >= 64)
    elif message.is_cc(_RESET_CONTROLLERS):
        keyboard.pedal(now_s, False)
    elif message.is_cc() and message.control in _ALL_OFF:
        keyboard.release_all(now_s)


def read_events(content: bytes, name: str) -> tuple[list[Event], int]:
    """Also the ticks to a beat, which are negative in a file that counts frames."""
    if not content.startswith(b"MThd"):
        raise UnisynthError(f"{name}: not a MIDI file (it does not begin with MThd)")
    try:
        file = mido.MidiFile(file=io.BytesIO(content), clip=True)
        if not file.ticks_per_beat:
            raise ValueError("it has 0 ticks to a beat")
        events = list(_timed(file))
    except Exception as error:  # mido fails in every way on a damaged file.
        cause = "it is cut short" if isinstance(error, EOFError) else error
        raise UnisynthError(f"{name}: not a readable MIDI file ({cause})") from error
    if file.type == 2 and len(file.tracks) > 1:
        raise UnisynthError(f"{name}: is MIDI type 2, a set of separate pieces; save it as type 1")
    return events, file.ticks_per_beat


def play_events(events: Iterable[Event]) -> Notes:
    keyboards, now_s = collections.defaultdict[Hashable, Keyboard](Keyboard), 0.0
    for now_s, _, _, player, message in events:
        if player:
            _play(keyboards[player], message, now_s)
    return Notes.join(keyboard.notes(now_s) for keyboard in keyboards.values())


def opening_tempo(events: Iterable[Event]) -> float:
    """In quarter notes a minute, at the first note."""
    tempo_us, first_tick = _FIRST_TEMPO_US, float("inf")
    for _, tick, _, _, message in events:
        if message.type == "note_on":
            first_tick = min(tick, first_tick)
        elif message.type == "set_tempo" and message.tempo and tick <= first_tick:
            tempo_us = message.tempo
    return 60e6 / tempo_us


def parse_midi(content: bytes, name: str) -> Notes:
    return play_events(read_events(content, name)[0])


def _track(notes: Notes, *, port: int, channel: int) -> mido.MidiTrack:
    track = mido.MidiTrack([mido.MetaMessage("midi_port", port=port)])
    track.append(mido.Message("program_change", channel=channel, program=int(notes.program[0])))
    starts = np.rint(np.maximum(notes.onset_s, 0) * _TICKS_PER_S)
    stops = np.maximum(np.rint(notes.offset_s * _TICKS_PER_S), starts + 1)
    # Releases come first, so that a key can be struck again in the same tick.
    ticks = np.append(stops, starts).astype(int)
    order = np.argsort(ticks, kind="stable")
    pitches = np.tile(notes.pitch, 2)[order]
    velocities = np.append(0 * notes.velocity, np.clip(notes.velocity, 1, 127))[order]
    for wait, pitch, velocity in zip(
        np.diff(ticks[order], prepend=0).tolist(),
        pitches.tolist(),
        velocities.tolist(),
        strict=True,
    ):
        kind = "note_on" if velocity else "note_off"
        track.append(mido.Message(kind, channel=channel, note=pitch, velocity=velocity, time=wait))
    return track


def write_midi(notes: Notes, path: str | os.PathLike[str]) -> None:
    """Type 1, at 120 beats a minute and 0.5 ms a tick, with a track for each program.

    Past 15 programs or one drum kit, tracks go to further ports. The file appears by rename.
    """
    file = mido.MidiFile(ticks_per_beat=_TICKS_PER_BEAT)
    file.add_track().append(mido.MetaMessage("set_tempo", tempo=_FIRST_TEMPO_US))
    for is_drum, channels in ((False, _PITCHED_CHANNELS), (True, [DRUM_CHANNEL])):
        own = notes.select(notes.is_drum == is_drum)
        for number, program in enumerate(np.unique(own.program)):
            port, place = divmod(number, len(channels))
            played = own.select(own.program == program)
            file.tracks.append(_track(played, port=port, channel=channels[place]))
    with replacing(path) as temporary:
        file.save(temporary)
