"""The front end, the targets and the windows."""

import jax
import numpy as np
import pytest
import scipy.signal
from plucked import TUNE, pluck
from signals import RATE, rms_db

from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.partials import band_features, stack_partials
from unisynth_jax.models import transcriber
from unisynth_jax.models.transcriber_loss import targets_of
from unisynth_jax.models.transcriber_rooms import rerecord, waver
from unisynth_jax.networks.shifts import beside
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.roll import piano_roll

LEVEL, SURPRISE = 3, 7


def test_shifts_and_a_product_are_a_convolution_with_its_gradient():
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=(2, 9, 3)).astype("f"), rng.normal(size=(3, 3, 4)).astype("f")

    def ours(x):
        return beside(x, (-2, 0, 2), 1, "float32") @ kernel.reshape(9, 4)

    def theirs(x):
        layout = ("NWC", "WIO", "NWC")
        return jax.lax.conv_general_dilated(x, kernel, (1,), "SAME", None, (2,), layout)

    def both(function):
        return jax.jit(lambda x: (function(x), jax.grad(lambda x: (function(x) ** 2).sum())(x)))(x)

    for made, wanted in zip(both(ours), both(theirs), strict=True):
        np.testing.assert_allclose(made, wanted, atol=1e-4)


def test_a_tone_shows_at_each_key_that_it_is_a_partial_of_and_a_jump_of_phase_surprises():
    samples = np.arange(40 * 512)
    tone = 0.1 * np.sin(2 * np.pi * 440 * samples / RATE) * np.where(samples < 30 * 512, 1, -1)
    hear = jax.jit(lambda audio, shift: stack_partials(band_features(audio, semitones=shift)))
    plain, sharp = (np.reshape(hear(tone[None], shift), (30, 88, 16, 8)) for shift in (0.0, 1.0))
    # A4 is the first partial of A4, the second of A3, the third of D3 and the fourth of A2.
    assert (plain[5, :, :4, LEVEL].argmax(0) + 21).tolist() == [69, 57, 50, 45]
    assert sharp[5, :, 0, LEVEL].argmax() + 21 == 70
    assert 15 * (plain[5, 48, 0, LEVEL] + 1.5) - 85 == pytest.approx(-20, abs=1.5)
    surprise = plain[:, 48, 0, SURPRISE]
    assert abs(surprise.argmax() + 5 - 30) <= 1
    assert 15 * (surprise.max() - surprise[5]) > 40


def test_targets_lie_on_the_frames_of_the_front_end():
    frame_s = 512 / RATE
    notes = Notes(np.array([10.2, 14.7]) * frame_s, 16 * frame_s, [60, 38], 127, 41, [False, True])
    batch = {"roll": piano_roll(notes, np.arange(50))[None], "frame_weights": np.ones((1, 50))}
    real = targets_of(batch)
    assert real.onset.shape == (1, 15, 88)
    # The margin takes five frames.
    np.testing.assert_allclose(real.onset[0, 3:8, 39], [0, 0.25, 1, 0.8, 0])
    np.testing.assert_allclose(real.drum[0, 8:12, 17], [0, 0.8, 1, 0.25])
    assert real.onset.sum() == real.drum.sum() == pytest.approx(2.05)
    assert np.argwhere(real.sustain[0]).tolist() == [[frame, 39] for frame in range(5, 12)]
    assert (real.velocity[0, 4:7, 39] == 1).all() and (real.classes[0, 4:7, 39] == 1 << 5).all()
    lower, gone = targets_of(batch, -2), targets_of(batch, 49)
    np.testing.assert_array_equal(lower.onset[..., 37], real.onset[..., 39])
    np.testing.assert_array_equal(lower.drum, real.drum)
    assert not gone.onset.any() and not gone.classes.any()


def test_some_examples_waver_about_their_pitch():
    tone = np.sin(2 * np.pi * 441 * np.arange(RATE) / RATE).astype(np.float32)
    made = np.asarray(jax.jit(waver)(jax.random.key(0), np.tile(tone, (24, 1))))
    phases = np.unwrap(np.angle(scipy.signal.hilbert(made)))[:, 1000:-1000:100]
    semitones = 12 * np.log2(np.diff(phases) / (4 * np.pi))
    assert 12 < (made == tone).all(1).sum() < 24
    assert 0.2 < np.abs(semitones).max() < 0.65
    assert np.abs(semitones.mean(1)).max() < 0.1


def test_a_room_changes_the_sound_but_not_its_level_or_timing():
    dry = np.zeros((6, 8192), np.float32)
    dry[:, 3000] = 5
    wet = np.asarray(jax.jit(rerecord)(jax.random.key(0), dry))
    assert (np.abs(wet).argmax(1) == 3000).all()
    assert [rms_db(each) for each in wet] == pytest.approx([rms_db(dry[0])] * 6, abs=0.2)
    assert len(np.unique(wet[:, 3000].round(2))) == 6


def test_windows_give_what_one_pass_gives(monkeypatch):
    shipped, audio = transcriber.Transcriber.load(), Spool.of(np.tile(pluck(TUNE), 2))
    in_windows = list(shipped.posteriors(audio))
    monkeypatch.setattr(transcriber, "_WINDOW_FRAMES", 480)
    (whole,) = shipped.posteriors(audio)
    assert len(in_windows) == 2
    np.testing.assert_allclose(np.concatenate(in_windows)[..., :4], whole[..., :4], atol=5e-3)


def test_no_audio_has_no_notes():
    assert not len(transcriber.transcribe_audio(Spool()))
