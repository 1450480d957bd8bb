import io

import mido
import numpy as np
import pretty_midi
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.scores.midi import parse_midi, write_midi
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import read_notes


def key(pitch, start, stop, channel=0, velocity=70):
    press = mido.Message("note_on", channel=channel, note=pitch, velocity=velocity)
    return [(start, press), (stop, press.copy(velocity=0))]


def control(tick, number, value):
    return [(tick, mido.Message("control_change", control=number, value=value))]


def program(tick, number, channel=0):
    return [(tick, mido.Message("program_change", program=number, channel=channel))]


def tempo(tick, beat_us):
    return [(tick, mido.MetaMessage("set_tempo", tempo=beat_us))]


def content_of(*tracks, kind=1, division=50):
    """From pairs of a tick and a message. At first, a tick lasts 10 ms."""
    file, content = mido.MidiFile(type=kind, ticks_per_beat=division), io.BytesIO()
    for events in tracks:
        ticks, messages = zip(*sorted(events, key=lambda event: event[0]), strict=True)
        waits = np.diff(ticks, prepend=0).tolist()
        file.add_track().extend(m.copy(time=t) for m, t in zip(messages, waits, strict=True))
    file.save(file=content)
    return content.getvalue()


def spans(*tracks, **options):
    return parse_midi(content_of(*tracks, **options), "x").rows[:, :3].round(6).tolist()


def theirs(source):
    rows = [
        (each.start, each.end, each.pitch, each.velocity, part.program, part.is_drum)
        for part in pretty_midi.PrettyMIDI(source).instruments
        for each in part.notes
    ]
    return Notes.from_rows(rows)


@pytest.mark.parametrize("kind", [0, 1])
def test_tempo_changes_programs_and_drums_agree_with_pretty_midi(kind):
    rng = np.random.default_rng(kind)
    tracks = [[tempo(at, int(rng.integers(2e5, 1e6)))[0] for at in range(70, 2000, 130)]]
    for number, channel in enumerate((0, 3, 9)):
        tracks.append(program(0, 8 * number, channel) + program(1000, 40 + number, channel))
        for start in range(number, 2000, 50):
            pitch, length, velocity = rng.integers([21, 1, 1], [109, 45, 128]).tolist()
            tracks[-1] += key(pitch, start, start + length, channel, velocity)
    merged = [[event for track in tracks for event in track]]
    content = content_of(*(tracks if kind else merged), kind=kind)
    ours = parse_midi(content, "x")
    assert len(ours) == 120 and ours.is_drum.sum() == 40
    np.testing.assert_allclose(ours.rows, theirs(io.BytesIO(content)).rows, atol=1e-9)


def test_the_pedal_holds_both_hands_until_it_lifts_or_the_key_is_struck_again():
    right = key(60, 0, 10) + key(60, 30, 40) + key(64, 45, 70) + key(67, 80, 90)
    left = key(48, 0, 20) + control(5, 64, 64) + control(50, 64, 63)
    wanted = [[0, 0.5, 48], [0, 0.3, 60], [0.3, 0.5, 60], [0.45, 0.7, 64], [0.8, 0.9, 67]]
    assert spans(program(0, 1) + right, left) == wanted


def test_overlapping_notes_on_a_key_end_in_the_order_that_they_began():
    assert spans(key(60, 0, 20) + key(60, 10, 50)) == [[0, 0.2, 60], [0.1, 0.5, 60]]


def test_a_note_with_no_release_ends_at_all_notes_off_or_with_the_file():
    events = key(60, 0, 0)[:1] + control(10, 123, 0) + key(62, 20, 0)[:1] + tempo(70, 1)
    assert spans(events + key(38, 30, 0, 9)[:1]) == [[0, 0.1, 60], [0.2, 0.7, 62], [0.3, 0.3, 38]]


def test_tracks_that_set_their_own_programs_on_one_channel_stay_apart():
    piano = program(0, 0) + key(60, 1, 10) + control(0, 64, 127) + control(50, 64, 0)
    notes = parse_midi(content_of(piano, program(0, 40) + key(72, 1, 20)), "x")
    assert notes.program.tolist() == [0, 40]
    assert notes.offset_s.tolist() == [0.5, 0.2]


def test_smpte_time_ignores_the_tempo():
    assert spans(tempo(0, 1000) + key(60, 500, 2000), division=-25 * 256 + 40) == [[0.5, 2, 60]]


@given(st.lists(st.tuples(st.integers(1, 90), st.integers(0, 127), st.booleans()), min_size=1))
def test_what_is_written_reads_back_the_same_here_and_in_pretty_midi(tmp_path_factory, drawn):
    length, number, is_drum = np.transpose(drawn)
    onset_s = 0.0371 * np.arange(len(drawn))
    pitch = 21 + np.arange(len(drawn)) % 88
    notes = Notes(onset_s, onset_s + length / 100, pitch, length, number, is_drum)
    write_midi(notes, path := tmp_path_factory.getbasetemp() / "written.mid")
    for found in (read_notes(path), theirs(str(path))):
        np.testing.assert_allclose(found.rows, notes.rows, atol=3e-4)


def test_more_programs_than_channels_keep_their_own(tmp_path):
    write_midi(
        Notes(np.arange(40), np.arange(40) + 5, 60, 80, np.arange(40), False), tmp_path / "a.mid"
    )
    notes = read_notes(tmp_path / "a.mid")
    assert notes.program.tolist() == list(range(40))
    np.testing.assert_allclose(notes.offset_s - notes.onset_s, 5)
