from pathlib import Path

import numpy as np
import pytest
import soundfile
from signals import RATE, band_db, noise, rms_db
from singing_voices import between_harmonics_db, measure, swinging

import unisynth_jax
from unisynth_jax import UnisynthError
from unisynth_jax.audio.writing import read_comment
from unisynth_jax.cli.main import main

PLAIN, WIDE = swinging(), swinging(cents=100)
SAVED = Path(__file__).parents[1] / "store/version_1"


def restyled(audio, technique=None, rate=RATE, **options):
    return unisynth_jax.restyle_array(audio, rate, technique=technique, **options).samples


def brightness_db(audio):
    return band_db(audio, 1500, 4000, RATE) - band_db(audio, 150, 300, RATE)


@pytest.mark.parametrize(("source", "rate_hz", "extent"), [(PLAIN, 4.5, 120), (WIDE, 7, 40)])
def test_vibrato_lands_where_it_was_asked(source, rate_hz, extent):
    made = restyled(source, "vibrato", vibrato_rate=rate_hz, vibrato_extent=extent)
    offset, found_hz, found_extent = measure(made)
    assert abs(offset) < 5 and abs(found_hz - rate_hz) < 0.05 and abs(found_extent - extent) < 6


@pytest.mark.parametrize(("strength", "left"), [(0.5, 50), (1, 0), (2, 0)])
def test_straight_removes_vibrato_by_its_strength(strength, left):
    offset, _, extent = measure(restyled(WIDE, "straight", strength=strength))
    assert abs(offset) < 5 and extent == pytest.approx(left, abs=10)


@pytest.mark.parametrize(
    ("technique", "brighter_db", "noisier_db"),
    [("belt", (6, 20), (-10, 4)), ("breathy", (-22, -5), (4, 25)), ("Vocal-Fry", (-1, 7), (8, 30))],
)
def test_tone_and_noise_change_but_not_the_note_or_the_level(technique, brighter_db, noisier_db):
    source = PLAIN + noise(2, -58)
    made = restyled(source, technique)
    for trait, (least, most) in ((brightness_db, brighter_db), (between_harmonics_db, noisier_db)):
        assert least < trait(made) - trait(source) < most
    assert abs(measure(made)[0]) < 5 and abs(rms_db(made) - rms_db(source)) < 1


def test_a_breathy_tone_narrows_the_vibrato_unless_it_is_kept():
    assert measure(restyled(WIDE, "breathy"))[2] == pytest.approx(20, abs=10)
    assert measure(restyled(WIDE, "breathy", keep_vibrato=True))[2] == pytest.approx(100, abs=3)


def test_like_takes_a_clips_vibrato_or_its_lack():
    clip = swinging(330, rate_hz=6.5, cents=90), RATE
    _, rate_hz, extent = measure(restyled(PLAIN, like=clip))
    assert abs(rate_hz - 6.5) < 0.3 and abs(extent - 90) < 15
    assert measure(restyled(WIDE, like=(PLAIN, RATE)))[2] < 15


@pytest.mark.parametrize("technique", ["vibrato", "belt", "breathy"])
def test_outside_the_range_the_samples_are_the_sources_even_at_full_scale(technique):
    source = PLAIN / np.abs(PLAIN).max()
    made = restyled(source, technique, start=0.6, end=1.4)
    (changed,) = np.nonzero(made != source)
    assert 0.6 <= changed[0] / RATE < 0.62 and 1.38 < changed[-1] / RATE <= 1.4
    assert np.abs(made).max() <= 1
    # No click: the change grows from nothing.
    assert np.abs(made - source)[[*changed[:40], *changed[-40:]]].max() < 0.01


def test_strength_0_silence_and_noise_come_back_as_they_are():
    np.testing.assert_array_equal(restyled(WIDE, "belt", strength=0), WIDE)
    for source in (np.zeros(999, np.float32), noise(0.5, -30), PLAIN[:1]):
        np.testing.assert_array_equal(restyled(source, "breathy"), source)


def test_a_pause_keeps_its_room_tone_and_the_next_note_its_place():
    pause = noise(3, -75)
    source = np.concatenate([PLAIN, pause, PLAIN])
    made = restyled(source, "vibrato")
    np.testing.assert_array_equal(
        made[5 * RATE // 2 : 9 * RATE // 2], pause[RATE // 2 : -RATE // 2]
    )
    assert measure(made[-2 * RATE :])[2] == pytest.approx(60, abs=5)


def test_a_stereo_image_is_kept_and_two_singers_are_restyled_apart():
    made = restyled(swinging(rate=48000)[:, None] * [1, -0.5], "breathy", 48000)
    np.testing.assert_allclose(made[:, 1], -0.5 * made[:, 0], atol=1e-4)
    duet = np.stack([WIDE, swinging(311, rate_hz=6.5, cents=80)], 1)
    left, right = restyled(duet, "straight", channels="separate").T
    assert measure(left)[2] < 10 and measure(right, 311)[2] < 10


def test_the_seed_alone_decides_the_breath():
    first, again, other = (restyled(PLAIN, "breathy", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_starter_has_learned_that_a_belt_is_brighter_than_a_breathy_tone():
    belt, breathy = (restyled(PLAIN, each, method="starter") for each in ("belt", "breathy"))
    assert brightness_db(belt) > brightness_db(breathy) + 6
    assert abs(rms_db(belt) - rms_db(PLAIN)) < 1


def test_a_saved_autostc_of_version_1_restyles():
    options = {"model": SAVED / "autostc", "end": 1.0}
    belt, breathy = (restyled(PLAIN, each, **options) for each in ("belt", "breathy"))
    assert np.array_equal(belt[RATE:], PLAIN[RATE:]) and not np.allclose(belt, breathy, atol=1e-5)
    assert abs(rms_db(belt[: RATE // 2]) - rms_db(PLAIN)) < 2


def test_the_command_finishes_the_good_files_of_a_batch(tmp_path, capsys):
    (takes := tmp_path / "takes").mkdir()
    soundfile.write(takes / "good.flac", PLAIN, RATE, "PCM_24")
    (takes / "bad.wav").write_text("not audio")
    asked = ["restyle", str(takes), "--technique", "vibrato", "--start", "0:01", "-o"]
    assert main([*asked, str(tmp_path / "out")]) == 1
    assert "bad.wav" in capsys.readouterr().err
    made, source = (
        soundfile.read(each)[0] for each in (tmp_path / "out/good.wav", takes / "good.flac")
    )
    assert np.array_equal(made[:RATE], source[:RATE]) and len(made) == len(source)
    assert measure(made[RATE:])[2] > 50
    assert "Synthetic" in read_comment(tmp_path / "out/good.wav")


def test_detect_prints_what_is_heard_when(tmp_path, capsys):
    path = tmp_path / "take.wav"
    soundfile.write(path, np.concatenate([PLAIN, np.zeros(2 * RATE), swinging(cents=120)]), RATE)
    first, last = unisynth_jax.detect_techniques(path)[0].spans
    assert first.technique != "vibrato" and first.vibrato is None and first.end_s < 2.1
    assert last.technique == "vibrato" and last.start_s == pytest.approx(4, abs=0.1)
    assert main(["restyle", str(path), "--detect"]) == 0
    assert last.vibrato == pytest.approx((5, 120), rel=0.06)
    assert f"vibrato {last.vibrato.rate_hz:.1f} Hz" in capsys.readouterr().out.splitlines()[2]


@pytest.mark.parametrize("name", ["end", "strength"])
def test_detect_refuses_an_option_that_it_would_ignore_even_at_0(name, capsys):
    assert main(["restyle", "take.wav", "--detect", f"--{name}", "0"]) == 1
    assert f"{name}: is not for --detect" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a technique's name"),
        ({"technique": "lip trill"}, "one of belt, breathy, straight, vibrato, vocal_fry, not"),
        (
            {"technique": "belt", "strength": float("nan")},
            "strength: expected a number from 0 to 2",
        ),
        ({"technique": "belt", "start": 1, "end": 1}, "end: must come after"),
        ({"technique": "belt", "start": 5}, "ends at 2.00 s, before the range starts"),
        ({"technique": "belt", "vibrato_rate": 20}, "vibrato-rate"),
        ({"technique": "belt", "vocoder": "embedded"}, "only AutoSTC"),
        ({"technique": "belt", "model": "nowhere"}, "nowhere: not a saved AutoSTC"),
        ({"like": (noise(1, -30), RATE)}, "has no held note"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(UnisynthError, match=message):
        restyled(PLAIN, **options)


def test_the_clip_to_sing_like_is_never_replaced(tmp_path):
    for name in ("take.wav", "clip.wav"):
        soundfile.write(tmp_path / name, PLAIN, RATE)
    clip = tmp_path / "clip.wav"
    with pytest.raises(UnisynthError, match="is also an input"):
        unisynth_jax.restyle(tmp_path / "take.wav", clip, like=clip, overwrite=True)
