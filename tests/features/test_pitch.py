import numpy as np
from signals import cents, load, noise, vowel

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.pitch import semitones, track_pitch, without_slips


def track(audio):
    return track_pitch(Spool.of(audio)).f0_hz


def test_semitones_are_midi_notes():
    np.testing.assert_allclose(semitones(np.array([440, 110, 261.6256])), [69, 45, 60], atol=1e-4)


def test_a_glide_from_60_to_1400_hz_is_followed_across_windows():
    curve = np.geomspace(60, 1400, 1400)
    f0_hz = track(vowel(curve, len(curve) / mels.FRAME_RATE_HZ))[: len(curve)]
    assert np.abs(cents(f0_hz[4:-4], curve[4:-4])).max() < 25


def test_noise_and_silence_are_unvoiced():
    assert not track(np.concatenate([noise(1, -24), np.zeros(22050, np.float32)])).any()


def test_slips_go_and_real_leaps_stay():
    line = np.array([200.0] * 40 + [400.0] * 40)
    slipped = line.copy()
    slipped[10:13], slipped[60:62], slipped[22:30] = 100, 800, 1500
    line[22:30] = 0
    np.testing.assert_allclose(without_slips(slipped), line)


def test_accuracy_on_annotated_singing(corpora):
    (labels,) = (corpora / "singing/vocadito").rglob("*.f0.csv")
    times_s, wanted_hz = np.loadtxt(labels, delimiter=",").T
    audio = load(labels.with_name(labels.name.replace(".f0.csv", ".opus")))
    got_hz = track(audio * 0.06 / audio.std()).take(
        (times_s * mels.FRAME_RATE_HZ).astype(int), mode="clip"
    )
    voiced = wanted_hz > 0
    assert np.mean(np.abs(cents(got_hz[voiced] + 1e-9, wanted_hz[voiced])) < 50) > 0.95
