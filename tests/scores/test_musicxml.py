"""At the usual tempo, a quarter note lasts half a second."""

import numpy as np
import pytest
from notation import direction, note, score

from unisynth_jax.scores.musicxml import parse_musicxml

OPEN = '<barline location="left"><repeat direction="forward"/></barline>'
CLOSE = '<barline><repeat direction="backward"/></barline>'
TIE, TIED = '<tie type="start"/>', '<tie type="stop"/>'
CHORD = "<chord/>"


def played(*parts, **options):
    return parse_musicxml(score(*parts, **options).encode(), "score")


def assert_times(notes, wanted):
    np.testing.assert_allclose(notes.rows[:, :3], wanted, atol=1e-5)


def ending(numbers, *, repeats=False):
    start = f'<barline location="left"><ending number="{numbers}" type="start"/></barline>'
    close = f'<barline><ending number="{numbers}" type="discontinue"/></barline>'
    return start + close + CLOSE * repeats


def test_a_pickup_chords_voices_and_triplets():
    rest, back = (
        "<note><rest/><duration>6</duration></note>",
        "<backup><duration>12</duration></backup>",
    )
    upper = note("C5") + note("Eb5", before=CHORD) + note("F#5", 1 / 3) * 3
    assert_times(
        played([note("G4"), upper + back + rest + note("C3"), note("B#3", 2)]),
        [
            (0, 0.5, 67),
            (0.5, 1, 72),
            (0.5, 1, 75),
            (1, 1.5, 48),
            *((1 + i / 6, 1 + (i + 1) / 6, 78) for i in range(3)),
            (1.5, 2.5, 60),
        ],
    )


def test_ties_join_notes_across_bars_and_into_a_second_ending():
    bars = [note("C4", 1, TIE), ending(1, repeats=True) + note("D4")]
    bars += [ending(2) + note("C4", 1, TIED + TIE), note("C4", 1, TIED) + note("C4")]
    assert_times(played(bars), [(0, 0.5, 60), (0.5, 1, 62), (1, 2.5, 60), (2.5, 3, 60)])


def test_grace_notes_come_before_the_beat_and_cues_are_silent():
    bar = note("C4") + note("D4", 0) + note("E4", 0) + note("F4") + note("G4", before="<cue/>")
    assert_times(
        played([bar + note("A4")]),
        [(0, 0.5, 60), (0.38, 0.44, 62), (0.44, 0.5, 64), (0.5, 1, 65), (1.5, 2, 69)],
    )


def test_a_staccato_halves_its_whole_chord():
    dot = "<notations><articulations><staccato/></articulations></notations>"
    bar = note("C4", 1, dot) + note("E4", before=CHORD) + note("G4")
    assert_times(played([bar]), [(0, 0.25, 60), (0, 0.25, 64), (0.5, 1, 67)])


@pytest.mark.parametrize(
    ("signs", "order"),
    [
        (["", CLOSE, ""], "01012"),
        (["", OPEN, CLOSE, OPEN + CLOSE], "0121233"),
        ([CLOSE.replace("/>", ' times="3"/>'), ""], "0001"),
        (["", ending("1, 2", repeats=True), ending(3), CLOSE], "01010233"),
        (["", ending(1, repeats=True), ending(2, repeats=True), ending(3)], "010203"),
        (["", direction(fine="yes"), direction(dacapo="yes")], "01201"),
        ([CLOSE, direction(dacapo="yes"), ""], "001012"),
        (["", ending(1, repeats=True), ending(2) + direction(dacapo="yes")], "010202"),
        (["", direction(segno="a"), direction(segno="b"), direction(dalsegno="a")], "0123123"),
        (["", direction(segno="varsegno"), direction(dalsegno="1")], "01212"),
        (
            [
                "",
                direction(segno="segno"),
                direction(tocoda="coda"),
                direction(dalsegno="segno"),
                direction(coda="codab") + OPEN + CLOSE,
            ],
            "01231244",
        ),
    ],
)
def test_repeats_and_jumps_in_one_part_hold_for_all(signs, order):
    rests = ["<note><rest/><duration>6</duration></note>" + each for each in signs]
    notes = played([note(f"C{number}") for number in range(len(signs))], rests)
    assert "".join(str(pitch // 12 - 1) for pitch in notes.pitch) == order


def test_tempo_comes_from_any_part_and_a_printed_mark_counts_its_own_beat():
    dotted = "<beat-unit>quarter</beat-unit><beat-unit-dot/><per-minute>c. 160</per-minute>"
    marked = [direction(tempo=60) + note("C3"), direction(f"<metronome>{dotted}</metronome>")]
    notes = played([note("C4"), note("D4", 4)], marked)
    assert_times(notes, [(0, 1, 48), (0, 1, 60), (1, 2, 62)])


def test_a_repeat_undoes_the_ritardando_and_the_diminuendo_before_it():
    loud, soft = direction("<dynamics><ff/></dynamics>"), direction(tempo=30, dynamics=40)
    notes = played([loud + note("C4"), OPEN + note("D4"), soft + note("E4") + CLOSE])
    np.testing.assert_allclose(notes.onset_s, [0, 0.5, 1, 3, 3.5])
    assert notes.velocity.tolist() == [112, 112, 36, 112, 36]


def test_an_accent_does_not_last():
    accent = direction("<dynamics><sfz/></dynamics>", dynamics=124)
    own = note("E4").replace("<note>", '<note dynamics="50">')
    assert played([note("C4") + accent + own + note("D4")]).velocity.tolist() == [80, 45, 80]


@pytest.mark.parametrize("lift", ["stop", "discontinue"])
def test_the_pedal_holds_notes_until_it_changes_or_lifts(lift):
    down, change, up = (direction(f'<pedal type="{each}"/>') for each in ("start", "change", lift))
    bar = down + note("C4") + note("E4") + change + note("G4") + note("A4") + up + note("B4")
    assert played([bar + note("C5")]).offset_s.tolist() == [1, 1, 2, 2, 2.5, 3]


def test_instruments_sound_at_concert_pitch_with_their_programs():
    def midi(program, more=""):
        inside = f"<midi-program>{program}</midi-program>{more}"
        return f'<midi-instrument id="I">{inside}</midi-instrument>'

    down = "<chromatic>-2</chromatic><octave-change>-1</octave-change>"
    drum = '<note><unpitched/><duration>6</duration><instrument id="I"/></note>'
    notes = played(
        [f"<attributes><transpose>{down}</transpose></attributes>" + note("D4")],
        [note("C4")],
        [note("C5", 1, "<lyric><text>la</text></lyric>")],
        [drum],
        listed=[
            midi(67),
            "<part-name>Violoncello II</part-name>",
            midi(69),
            midi(1, "<midi-unpitched>37</midi-unpitched>"),
        ],
    )
    assert notes.rows[:, [2, 4, 5]].tolist() == [[36, 0, 1], [48, 66, 0], [60, 42, 0], [72, 53, 0]]
