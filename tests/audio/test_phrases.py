import numpy as np
import pytest
import scipy.signal
from signals import RATE, SOURCE, load, noise, rms_db, vowel

from unisynth_jax.audio import level
from unisynth_jax.audio.phrases import Phrases, spread_evenly
from unisynth_jax.audio.spool import Spool


def level_of(audio):
    return level.find_activity(level.frame_levels_db(Spool.of(audio))).level_db


def room_tone(kind, seconds):
    times_s = np.arange(seconds * RATE) / RATE
    hiss, hum = noise(seconds, 0), np.sin(2 * np.pi * 120 * times_s) * 2**0.5
    rumble = scipy.signal.lfilter([1], [1, -0.995], hiss)
    tones = {
        "silence": 0 * hiss,
        "hiss": hiss,
        "rumble": rumble / rumble.std(),
        "faded hum": hum * np.minimum(np.minimum(times_s, times_s[::-1]) / 8, 1),
        "hum after dither": np.where(times_s < 10, hiss / 50, hum),
        "offset": hiss + 50,
    }
    return (2e-3 * tones[kind]).astype(np.float32)


def test_level_of_a_sine_ignores_pauses_offset_and_a_click():
    sine = 0.1 * np.sin(np.arange(2 * RATE) * 0.1)
    audio = np.concatenate([np.zeros(20 * RATE), sine, np.zeros(20 * RATE)]) + 0.2
    audio[RATE : RATE + 20] = 1
    assert level_of(audio.astype(np.float32)) == pytest.approx(20 * np.log10(0.1 / 2**0.5), abs=0.2)


@pytest.mark.parametrize(
    "kind", ["silence", "hiss", "rumble", "faded hum", "hum after dither", "offset"]
)
def test_long_pauses_are_cut(kind):
    phrase, audio = load(SOURCE), room_tone(kind, 120)
    audio[60 * RATE : 60 * RATE + len(phrase)] += phrase
    inside, alone = Phrases.find(Spool.of(audio)), Phrases.find(Spool.of(phrase))
    assert len(inside) == pytest.approx(len(alone), abs=45)
    assert inside.active.sum() == pytest.approx(alone.active.sum(), rel=0.03)
    assert level_of(audio) == pytest.approx(level_of(phrase), abs=0.2)


def test_a_breath_between_gated_pauses_is_kept():
    gap = np.zeros(2 * RATE, np.float32)
    audio = np.concatenate([vowel(200, 2), gap, noise(0.5, -55), gap, vowel(200, 2)])
    assert set(range(346, 385)) <= set(Phrases.find(Spool.of(audio)).places)


@pytest.mark.parametrize("gains_db", [[0, 0, -24, -24, -24], [0, -10, -20, -30, -35]])
def test_soft_held_notes_and_fades_are_kept(gains_db):
    audio = vowel(220, 10)
    audio *= 10 ** (np.interp(np.linspace(0, 4, len(audio)), range(5), gains_db) / 20)
    assert set(range(len(audio) // 256)) <= set(Phrases.find(Spool.of(audio)).places)


def test_a_soft_note_after_a_long_silence_is_kept():
    audio = np.concatenate([vowel(220, 2), np.zeros(30 * RATE, np.float32), vowel(220, 4) / 20])
    assert set(range(32 * 87, 36 * 86)) <= set(Phrases.find(Spool.of(audio)).places)


def test_a_quiet_passage_is_lifted_and_active():
    gap = np.zeros(3 * RATE, np.float32)
    loud = load(SOURCE)
    phrases = Phrases.find(Spool.of(np.concatenate([loud, gap, loud * 0.03])))
    first, second = np.array_split(phrases.audio.read(0, len(phrases.audio)), 2)
    assert rms_db(second) == pytest.approx(rms_db(first), abs=9)
    assert phrases.active[len(phrases) // 2 :].mean() > 0.2


def test_restore_puts_every_sample_back():
    gap = np.zeros(5 * RATE, np.float32)
    audio = np.concatenate([gap, vowel(150), gap, vowel(300)])
    phrases = Phrases.find(Spool.of(audio))
    restored = np.concatenate(list(phrases.restore(phrases.audio, frames=len(audio) // 256 + 1)))
    assert np.corrcoef(restored[: len(audio)], audio)[0, 1] > 0.9999


def test_a_long_reference_is_sampled_from_first_to_last():
    kept = spread_evenly(300_000, most_frames=7752)
    assert (kept[0], kept[-1], len(kept), len(set(kept))) == (0, 299_999, 9 * 861, 9 * 861)
