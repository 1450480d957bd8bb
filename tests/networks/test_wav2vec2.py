import numpy as np
import pytest
import safetensors.numpy
from signals import SOURCE, load

from unisynth_jax.features.content import ContentConfig
from unisynth_jax.networks import wav2vec2
from unisynth_jax.store.hub import hub_file

FRAMES = 100
CONFIG = ContentConfig()


@pytest.fixture(scope="module")
def audio():
    return load(SOURCE, 16000)[: FRAMES * 320 + 80]


def our_states(audio, dtype, *, padding=0):
    path = hub_file(CONFIG.repository, "model.safetensors", revision=CONFIG.revision)
    tensors = safetensors.numpy.load_file(path)
    params = wav2vec2.import_params(
        lambda name: tensors[f"wav2vec2.{name}"], layers=12, dtype=dtype
    )
    valid = np.arange(FRAMES + padding) < FRAMES
    padded = np.pad(audio, (0, padding * 320))
    return np.array(list(wav2vec2.hidden_states(params, padded, valid=valid, counted=valid)))[
        :, :FRAMES
    ]


@pytest.fixture(scope="module")
def exact(audio):
    return our_states(audio, "float32")


def test_every_layer_matches_transformers(audio, exact):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model = transformers.Wav2Vec2Model.from_pretrained(CONFIG.repository, revision=CONFIG.revision)
    normalised = torch.tensor((audio - audio.mean()) / audio.std())[None]
    with torch.inference_mode():
        wanted = model.eval().double()(normalised.double(), output_hidden_states=True).hidden_states
    for got, layer in zip(exact, wanted, strict=True):
        np.testing.assert_allclose(got, layer[0], atol=1e-4 * np.ptp(layer.numpy()))


def test_padding_changes_nothing(audio, exact):
    padded = our_states(audio, "float32", padding=50)
    assert np.abs(padded - exact)[:11].max() < 5e-3 * np.ptp(exact[:11])


def test_bfloat16_stays_close(audio, exact):
    error = our_states(audio, "bfloat16")[10] - exact[10]
    assert error.std() < 0.05 * exact[10].std()
