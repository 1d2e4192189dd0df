"""The rewritten layers against torch's own, and the device's batches."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

import whyserve
from networks import reader, relative_error, tokenizer
from whyserve.core.overlays import on_picture
from whyserve.core.pictures import Frame
from whyserve.core.work import Work
from whyserve.models.manifest import NETWORK
from whyserve.models.networks import devices
from whyserve.models.networks.graph import INPUT, Graph
from whyserve.models.networks.layers import Convolution, Dense
from whyserve.models.networks.network import Network
from whyserve.models.networks.orders import channels_first, channels_last


def pairs(*choices):
    return st.lists(st.sampled_from(choices), min_size=2, max_size=2)


def check(layer, function, x):
    random = torch.Generator().manual_seed(1)
    expected = function(x.requires_grad_())
    residual, gradient = torch.randn((2, *expected.shape), generator=random)
    kept = residual.clone()
    assert relative_error(layer(x.detach()).numpy(), expected) < 1e-5
    assert relative_error(layer(x.detach(), residual, True).numpy() + 1, (expected + residual).relu() + 1) < 1e-5
    assert (
        relative_error(layer.transposed(gradient, x.shape).numpy(), torch.autograd.grad(expected, x, gradient)[0])
        < 1e-5
    )
    assert torch.equal(residual, kept)


@given(
    st.sampled_from([(3, 8, 1), (1, 5, 1), (16, 16, 16), (12, 8, 4), (32, 48, 1)]),
    pairs(1, 2, 3, 7),
    pairs(1, 2, 3),
    pairs(0, 1, 3),
    pairs(1, 1, 2),
    pairs(13, 14, 20),
)
def test_any_convolution(channels, kernel, stride, padding, dilation, size):
    (inputs, outputs, groups), random = channels, torch.Generator().manual_seed(0)
    weight, bias = (
        torch.randn(outputs, inputs // groups, *kernel, generator=random),
        torch.randn(outputs, generator=random),
    )
    geometry = stride, padding, dilation, groups
    x = torch.randn(2, inputs, *size, generator=random)
    check(Convolution(weight, bias, *geometry), lambda x: functional.conv2d(x, weight, bias, *geometry), x)


@given(pairs(32, 48, 80), pairs(0, 1, 2), pairs(*range(8, 19)), st.integers(3, 4))
def test_winograd(channels, padding, size, count):
    random = torch.Generator().manual_seed(0)
    weight, bias = torch.randn(*channels, 3, 3, generator=random), torch.randn(channels[0], generator=random)
    layer, x = (
        Convolution(weight, bias, [1, 1], padding, [1, 1], 1),
        torch.randn(count, channels[1], *size, generator=random),
    )
    check(layer, lambda x: functional.conv2d(x, weight, bias, 1, padding), x)
    assert not torch.equal(layer(x.detach()), layer(x.detach(), exact=True))


@pytest.mark.parametrize("shape", [(1, 200), (9, 200), (2, 5, 200)])
def test_dense_layers(shape):
    weight, bias = torch.randn(300, 200), torch.randn(300)
    check(Dense(weight, bias), lambda x: functional.linear(x, weight, bias), torch.randn(shape))


@given(pairs(1, 3), pairs(3, 16, 40, 200), pairs(7, 16, 33))
def test_changing_the_order_in_memory_changes_no_value(counts, channels, size):
    maps = torch.randn(counts[0], channels[0], *size)
    last = channels_last(maps)
    assert last.is_contiguous(memory_format=torch.channels_last) and channels_first(last).is_contiguous()
    assert torch.equal(last, maps) and torch.equal(channels_first(last), maps)


@given(st.integers(1, 40), st.integers(1, 300), st.sampled_from([1, 10**4, 10**6, 10**9]))
def test_tiles_cover_every_sample_once(rows, samples, cells):
    counts, work = np.zeros((rows, samples), int), Work()
    for tile in devices.cpu().run([devices.Job(rows, samples, cells, lambda *tile: tile)], work):
        counts[tile] += 1
        assert counts[tile].size == 1 or counts[tile].size * cells * 4 <= 128 * 2**20
    assert (counts == 1).all() and work.evaluations == counts.size


def test_out_of_memory_halves_the_batch(device):
    chosen, failures = devices.chosen(), []

    def step(rows, samples, most=5):
        count = (rows.stop - rows.start) * (samples.stop - samples.start)
        if count > most:
            failures.append(count)
            torch.empty(2**60, dtype=torch.uint8, device=chosen.torch)
        return count

    assert sum(chosen.run([devices.Job(30, 100, 1, step)], Work())) == 3000
    assert len(failures) < 40  # later batches start at the size that fitted
    with pytest.raises(whyserve.ResourceExhausted, match="one input does not fit"):
        list(chosen.run([devices.Job(2, 2, 1, lambda *tile: step(*tile, most=0))], Work()))


def test_a_device_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setenv("WHYSERVE_DEVICE", "cuda:99")
    with pytest.raises(whyserve.FailedPrecondition, match="'cuda:99', and torch can use only cpu"):
        devices.chosen()


@given(pairs(1, 7, 300), pairs(1, 5, 24), st.floats(0, 0.4))
def test_a_map_keeps_its_sum_and_its_place_on_the_picture(size, cells, margin):
    values = np.random.default_rng(0).normal(size=cells)
    height, width = size
    spread = on_picture(values, Frame(width, height, margin * width, 0, (1 - margin) * width, height))
    assert spread.shape == (height, width) and spread.sum() == pytest.approx(values.sum(), abs=1e-4)
    assert not spread[:, : int(margin * width)].any()
    np.testing.assert_allclose(on_picture(values, Frame(*cells[::-1], 0, 0, *cells[::-1])), values, atol=1e-6)


def test_only_the_first_token_passes_a_transformers_last_layers(repo, add):
    version = whyserve.Repository(repo).open(add(reader(), preprocessing=tokenizer()))
    network, ids = Network(Graph.load(version.read(NETWORK))), torch.tensor([[2, 7, 9, 5, 3], [2, 8, 8, 6, 3]])
    lengths = [node.shape[1] for node in network.fused().graph.nodes if node.op == "linear" and len(node.shape) == 3]
    assert lengths == [None] * 9 + [1] * 3
    assert relative_error(network.fused()({INPUT: ids}).numpy(), reader()(ids).logits) < 1e-5
