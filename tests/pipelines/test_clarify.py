import json
import shutil
from pathlib import Path

import librosa
import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from signals import SOURCE, VOICE, band_db, load, noise, rms_db, vowel

import unisynth_jax
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.cli.main import main
from unisynth_jax.features.impairment import IS_VOWEL
from unisynth_jax.models.duta_vc import DutaVc
from unisynth_jax.models.fuzzy_em import Clusters
from unisynth_jax.models.repairer import HEARD_BANDS, Repairer
from unisynth_jax.pipelines import clarify_models
from unisynth_jax.pipelines.clarify_diffusion import Diffusing
from unisynth_jax.pipelines.clarify_rendering import Speech
from unisynth_jax.pipelines.clarify_repair import Repairing, cautious_gains, with_grain
from unisynth_jax.pipelines.clarify_speaker import adapted
from unisynth_jax.pipelines.clarify_words import Words
from unisynth_jax.pipelines.rendering import find_parts

RATE = 16000
TEXT = (
    "And Mister John Dashwood had then leisure to consider how much there might be prudently in "
    "his power to do for them."
)
STORED = Path(__file__).parents[1] / "store/version_1"
DUTA_VC = STORED / "duta_vc_small"


@pytest.fixture(scope="module")
def slurred(tmp_path_factory):
    path = tmp_path_factory.mktemp("slurred") / "said.wav"
    unisynth_jax.simulate_dysarthria(SOURCE, path, severity="moderate")
    path.with_suffix(".txt").write_text(TEXT, encoding="utf-16")
    return path


@pytest.fixture(scope="module")
def speech(slurred):
    return Speech.of(*find_parts(read_recording(slurred), "mix"))


def shipped():
    saved = clarify_models.load(Repairer, None)
    return Repairing(saved.model, saved.weights)


def tilt_db(audio):
    return band_db(audio, 2500, 6000, RATE) - band_db(audio, 100, 1000, RATE)


def test_rate_and_brightness_return_toward_the_healthy_ones(slurred, tmp_path):
    (made,) = unisynth_jax.clarify(slurred, tmp_path / "out.flac")
    healthy, before, after = (load(each, RATE) for each in (SOURCE, slurred, made.output))
    assert len(before) > 1.6 * len(healthy)
    assert len(after) == pytest.approx(len(healthy), rel=0.15)
    assert tilt_db(before) + 5 < tilt_db(after) < tilt_db(healthy)
    assert rms_db(after) == pytest.approx(rms_db(before), abs=0.5)
    assert (made.rounds, made.seconds) == (1, len(after) / RATE)
    assert "Synthetic" in soundfile.SoundFile(made.output).comment


@pytest.mark.parametrize("audio", [load(VOICE, RATE)[: 5 * RATE], np.zeros(999), np.full(1, 0.1)])
def test_healthy_speech_and_silence_are_left_as_they_are(audio):
    np.testing.assert_array_equal(
        unisynth_jax.clarify_array(audio, RATE).samples, np.float32(audio)
    )


def test_healthy_speech_at_full_scale_is_copied_too(tmp_path):
    audio = load(VOICE, RATE)[: 5 * RATE]
    soundfile.write(tmp_path / "loud.wav", audio / np.abs(audio).max(), RATE, "PCM_24")
    (made,) = unisynth_jax.clarify(tmp_path / "loud.wav", tmp_path / "out.wav")
    np.testing.assert_array_equal(soundfile.read(made.output)[0], soundfile.read(made.source)[0])


@pytest.mark.parametrize(
    "options", [[], ["--always"], ["--strength", "0"], ["--method", "stretch"]]
)
def test_always_is_suggested_only_where_it_could_help(options, tmp_path, capsys):
    soundfile.write(source := tmp_path / "silent.wav", np.zeros(999), RATE)
    assert main(["clarify", str(source), "-o", str(tmp_path / "out.wav"), *options]) == 0
    said = capsys.readouterr().out
    assert "left as it was" in said and ("--always" in said) == (not options)


def test_slow_shaky_speech_is_repaired_though_other_edits_than_the_simulations_made_it():
    slow = librosa.effects.time_stretch(load(SOURCE, RATE), rate=0.5, n_fft=512)
    times = np.arange(len(slow))
    wave = np.sin(2 * np.pi * 5 * times / RATE)
    shaky = np.interp(times + 20 * wave, times, slow) * (1 + wave / 4)
    muffled = scipy.signal.sosfilt(scipy.signal.butter(2, 1200, fs=RATE, output="sos"), shaky)
    assert len(unisynth_jax.clarify_array(muffled, RATE).samples) < 0.8 * len(slow)


def test_grain_fills_valleys_but_cannot_raise_a_harmonic_into_a_pop():
    plain, grain = np.full((2, 80), -9.0), np.zeros((2, 80))
    plain[:, 11], grain[0, 12], grain[1, 11] = 0, 4, 4
    made = with_grain(plain, grain)
    np.testing.assert_array_equal(made[0], plain[0] + grain[0])
    assert made[1, 11] == pytest.approx(np.log(2), abs=0.01)


def test_speech_that_is_merely_slow_is_sped_up_on_request():
    healthy = load(SOURCE, RATE)
    # Overlapping grains, spread out 2.5 times.
    grains = np.lib.stride_tricks.sliding_window_view(healthy, 640)[::128] * np.hanning(640)
    slow = np.ravel(grains[1:, :320] + grains[:-1, 320:])
    made = unisynth_jax.clarify_array(slow, RATE, always=True).samples
    assert len(made) < 0.75 * len(slow)


def test_rate_channels_and_the_top_band_are_kept(slurred):
    audio = soxr.resample(load(slurred, RATE)[: 5 * RATE], RATE, 48000)
    hiss = scipy.signal.sosfilt(
        scipy.signal.butter(8, 14000, "high", fs=48000, output="sos"), noise(5, -60, 48000)
    )
    made = unisynth_jax.clarify_array((audio + hiss)[:, None] * [1, -0.5], 48000).samples
    np.testing.assert_allclose(made[:, 1], -0.5 * made[:, 0], atol=1e-4)
    assert len(made) < 0.7 * len(audio)
    wanted_db = band_db(hiss, 15000, 20000, 48000)
    assert band_db(made[:, 0], 15000, 20000, 48000) == pytest.approx(wanted_db, abs=2.5)


def test_two_voices_keep_their_timing_and_the_healthy_one_its_samples(slurred):
    both = np.stack([load(each, RATE)[: 5 * RATE] for each in (slurred, VOICE)], axis=1)
    made = unisynth_jax.clarify_array(both, RATE, channels="separate").samples
    np.testing.assert_allclose(made[:, 1], both[:, 1], atol=1e-6)
    assert tilt_db(made[:, 0]) > tilt_db(both[:, 0]) + 3


def test_a_held_vowel_loses_most_of_its_tremor():
    shaking = vowel(200 * 2 ** (np.sin(2 * np.pi * 6 * np.arange(300) / 100) / 12), 3, RATE)
    made = unisynth_jax.clarify_array(shaking, RATE, keep_timing=True, always=True).samples

    def wobble(audio):
        band = scipy.signal.butter(3, [130, 280], "band", fs=RATE, output="sos")
        phase = np.unwrap(np.angle(scipy.signal.hilbert(scipy.signal.sosfiltfilt(band, audio))))
        return np.diff(phase[RATE : 2 * RATE : 160]).std()

    assert wobble(made) < 0.3 * wobble(shaking)


def test_an_unsure_phone_keeps_its_formants():
    rng = np.random.default_rng(0)
    gains, colour = rng.normal(size=(2, HEARD_BANDS)), rng.normal(size=HEARD_BANDS)
    unsure, sure = cautious_gains(gains, colour=colour, sure=np.array([0, 1]))
    np.testing.assert_allclose(np.diff(unsure - colour, 2), 0, atol=1e-6)
    np.testing.assert_allclose(sure, gains[1], atol=1e-6)


def test_the_text_is_used_and_another_is_refused(speech, slurred, tmp_path):
    way = shipped()
    phones = Words.of(TEXT, None, trusted=False).phones(speech, unprompted := way.hear(speech))
    told, untold = (
        (each.posteriors.read(0, len(speech)).argmax(1) == phones)[IS_VOWEL[phones]].mean()
        for each in (way.hear(speech, phones), unprompted)
    )
    assert told > 0.85 > untold
    other = "Seven big zebras quickly jumped over five yellow boxes of cheese, singing all evening."
    with pytest.raises(unisynth_jax.UnisynthError, match=r"said\.wav: only .* --trust-text"):
        unisynth_jax.clarify(slurred, tmp_path / "out.wav", text=other)
    assert not list(tmp_path.iterdir())


def test_adapting_learns_the_speakers_phones(speech, slurred, tmp_path):
    assert main(["clarify", str(slurred.parent), "--adapt", "-o", str(tmp_path / "a.speaker")]) == 0
    saved, way = clarify_models.load(Repairer, None), shipped()
    weights, manner = adapted(saved, tmp_path / "a.speaker")
    phones = Words.of(TEXT, None, trusted=False).phones(speech, way.hear(speech))
    before, after = (
        (each.hear(speech).posteriors.read(0, len(speech)).argmax(1) == phones).mean()
        for each in (way, Repairing(saved.model, weights, manner=manner))
    )
    assert after > before + 0.1


@pytest.mark.parametrize(("normal_centre", "rounds"), [(0.0, 1), (9.0, 3)])
def test_diffusion_repeats_until_the_normal_cluster_wins(speech, normal_centre, rounds):
    clusters = Clusters(np.zeros(200), np.zeros((200, 1)), np.array([[5.0], [normal_centre]]))
    way = Diffusing(clarify_models.load(DutaVc, DUTA_VC), clusters, seed=0)
    made, count = way.convert(speech, keep_timing=False)
    assert count == rounds
    assert len(made.mel) < 0.8 * len(speech)


def test_a_corpus_is_clustered_and_scored(slurred, tmp_path):
    corpus, model = tmp_path / "corpus", tmp_path / "model"
    for speaker, audio in (("=ill", load(slurred, RATE)), ("well", load(SOURCE, RATE))):
        (corpus / speaker).mkdir(parents=True)
        for number in range(3 if speaker == "=ill" else 1):
            soundfile.write(
                corpus / speaker / f"{number}.wav", audio[number * RATE :][:45000], RATE
            )
            (corpus / speaker / f"{number}.txt").write_text("And Mister John Dashwood had then")
    (corpus / "speakers.csv").write_text("speaker,group\n=ill,$mild^$\nwell,healthy\n")
    shutil.copytree(DUTA_VC, model)
    assert unisynth_jax.cluster_dysarthria(corpus, model, overwrite=True) == {
        "$mild^$": 0,
        "control": 1,
    }
    report, systems = tmp_path / "report", ["duta-no-speaker"]
    scores = unisynth_jax.evaluate_dysarthria(
        corpus, report, systems=systems, per_speaker=2, duta_vc=DUTA_VC
    )
    groups = scores["source"]["groups"]
    assert groups["control"]["wer"] < groups["$mild^$"]["wer"]
    assert scores["source"]["speakers"]["=ill"]["words"] == 12
    assert scores[systems[0]]["similarity"] < 0.99 < scores["source"]["similarity"]
    assert json.loads((report / "metrics.json").read_text())["format_version"] == 1
    assert ",'=ill," in (report / "clips.csv").read_text(encoding="utf-8-sig")
    assert (report / "tsne.png").stat().st_size > 5000
    scores = unisynth_jax.evaluate_dysarthria(corpus, report, per_speaker=1, overwrite=True)
    assert list(scores) == ["source", "repair", "stretch"]
    assert not (report / "tsne.png").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--strength", "3"], "strength: expected a number from 0 to 2"),
        (["--steps", "3"], "steps: does not go with the method repair"),
        (["--method", "duta", "--text", "a"], "text: does not go with the method duta"),
        (["--method", "fuzzy"], "have no shipped weights"),
        (["--text", "..."], "text: has no word"),
        (["--text-files"], "source.txt: cannot be read"),
        (["--language", "elvish"], "elvish"),
        (["--speaker", str(STORED / "reader.voice")], "not a saved speaker"),
        (["--model", str(STORED / "model")], "not a saved repairer"),
        (["--adapt", "--keep-timing"], "--keep-timing: does not go with --adapt"),
        (["--adapt"], "source.txt: cannot be read"),
    ],
)
def test_bad_input_gets_one_line(options, cause, tmp_path, capsys):
    assert main(["clarify", str(SOURCE), "-o", str(tmp_path / "out.wav"), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_batch_finishes_its_good_files(tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    with pytest.raises(unisynth_jax.BatchError, match=r"bad\.wav") as caught:
        unisynth_jax.clarify([tmp_path / "bad.wav", SOURCE], tmp_path / "out")
    assert [(each.output.name, each.rounds) for each in caught.value.written] == [("source.wav", 0)]


def test_stored_formats_of_version_1_open():
    repairer = clarify_models.load(Repairer, STORED / "repairer")
    weights, manner = adapted(repairer, STORED / "reader.speaker")
    moved = weights["output"]["bias"] - repairer.weights["output"]["bias"]
    assert np.abs(moved).max() > 0.01
    # It outlives the weights that it was adapted from.
    other = clarify_models.load(Repairer, None)
    kept, same = adapted(other, STORED / "reader.speaker")
    assert kept is other.weights
    assert same.counts[2] == manner.counts[2] > 100
    assert clarify_models.load(DutaVc, STORED / "duta_vc").read_clusters().centres.shape == (2, 4)
