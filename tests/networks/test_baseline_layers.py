"""The layers that only PAD-VC and FlowMAC have, against PyTorch's and by hand."""

import jax
import numpy as np
import pytest

from unisynth_jax.networks.layers import Convolution, Norm
from unisynth_jax.networks.matcha import UNet, UNetConfig
from unisynth_jax.networks.recurrent import Bidirectional

X = np.random.default_rng(0).standard_normal((2, 7, 8), np.float32)


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    with module.no_grad():
        yield module


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_recurrent_layers_match_pytorchs(torch, cell):
    theirs = getattr(torch.nn, cell.upper())(8, 3, batch_first=True, bidirectional=True)
    weights, params = theirs.state_dict(), {}
    for direction, suffix in (("forward", "l0"), ("backward", "l0_reverse")):
        weights[f"bias_hh_{suffix}"].zero_()
        opened = np.repeat([0, 1, 0, 0], 3) if cell == "lstm" else 0
        bias = weights[f"bias_ih_{suffix}"].numpy() - opened
        params[direction] = {"kernel": weights[f"weight_ih_{suffix}"].numpy().T, "bias": bias}
        params[f"{direction}_recall"] = weights[f"weight_hh_{suffix}"].numpy().T
    ours = Bidirectional(cell, 3, "float32").apply({"params": params}, X)
    np.testing.assert_allclose(ours, theirs(torch.tensor(X))[0], atol=1e-5)


def test_an_lstm_by_hand():
    # Every gate is half open, and the candidate is tanh(x).
    own = {"kernel": np.array([[0.0, 0, 1, 0]]), "bias": np.array([0.0, -1, 0, 0])}
    recall = np.zeros((1, 4))
    params = {"forward": own, "backward": own, "forward_recall": recall, "backward_recall": recall}
    x = np.arctanh([[[0.8], [0.4]]])
    got = Bidirectional("lstm", 1, "float32").apply({"params": params}, x)
    cells = [[0.4, 0.1 + 0.4], [0.2 + 0.2, 0.2]]
    np.testing.assert_allclose(got[0], 0.5 * np.tanh(cells), atol=1e-6)


@pytest.mark.parametrize(("taps", "stride"), [(1, 1), (4, 1), (5, 1), (3, 2)])
def test_convolutions_match_pytorchs(torch, taps, stride):
    theirs = torch.nn.Conv1d(8, 5, taps, stride, padding=taps // 2)
    kernel = theirs.weight.numpy().transpose(2, 1, 0).reshape(-1, 5)
    params = {"taps": {"kernel": kernel, "bias": theirs.bias.numpy()}}
    ours = Convolution(5, taps, "float32", stride).apply({"params": params}, X)
    # ForwardTacotron, too, drops the extra frame that an even kernel gives.
    np.testing.assert_allclose(ours, theirs(torch.tensor(X).mT).mT[:, :7], atol=1e-5)


def test_norms_match_pytorchs(torch):
    params = {"params": {"scale": np.full(8, 2.0), "shift": np.ones(8)}}
    x, functions = torch.tensor(X), torch.nn.functional
    for groups, theirs in [
        (0, functions.layer_norm(x, [8])),
        (2, functions.group_norm(x.mT, 2).mT),
    ]:
        np.testing.assert_allclose(Norm(groups).apply(params, X), 2 * theirs + 1, atol=1e-4)


@pytest.mark.parametrize("frames", [8, 9, 11])
def test_the_u_net_gives_back_any_number_of_frames(frames):
    network = UNet(UNetConfig((8, 16, 8), 0), 5, "float32")
    inputs = np.zeros((2, frames, 6)), np.zeros(2), None
    output, _ = jax.eval_shape(network.init_with_output, jax.random.key(0), *inputs)
    assert output.shape == (2, frames, 5)


def test_the_input_skip_weighs_each_band_of_each_input_mel():
    network, inputs = (
        UNet(UNetConfig((8,), 0, input_skip=True), 4, "float32"),
        (X, np.ones(2), None),
    )
    params = jax.eval_shape(network.init, jax.random.key(0), *inputs)["params"]
    params = jax.tree.map(lambda each: np.zeros(each.shape, np.float32), params)
    params["skip"]["bias"] = np.array([1.0, 2, 3, 4, -1, -1, -1, -1])
    got = jax.jit(network.apply)({"params": params}, *inputs)
    np.testing.assert_allclose(got, X[..., :4] * [1, 2, 3, 4] - X[..., 4:], atol=1e-6)
