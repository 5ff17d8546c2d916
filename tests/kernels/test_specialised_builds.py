"""The builds that only NVIDIA cards are given, compiled for gfx and run under the emulator's sanitizers."""

import pytest
import torch

import gfxemu
from gfxkernels import atomic, conv, gemm, permute
from gfxkernels.device import Device

TARGETS = ["gfx942", *(pytest.param(name, marks=pytest.mark.slow) for name in ("gfx90a", "gfx1100"))]


@pytest.fixture(autouse=True, params=TARGETS)
def _specialising_device(request, monkeypatch):
    monkeypatch.setattr(Device, "few_builds", False)
    monkeypatch.setattr(Device, "atomics_flush", True)
    torch.manual_seed(0)
    with gfxemu.emulate(request.param):
        yield


def halves(*shape):
    return torch.randn(shape).half()


@pytest.mark.parametrize(
    ("channels", "filters", "taps", "groups", "config"),
    [
        pytest.param(32, 32, 3, 1, conv.Config(64, 32, 32), id="one-tap-a-step"),
        pytest.param(40, 20, 1, 1, conv.Config(64, 32, 32), id="pointwise-ragged"),
        pytest.param(40, 40, 3, 10, conv.Config(64, 32, 32, merged=True), id="merged-half-vectors"),
        pytest.param(
            36, 36, 3, 9, conv.Config(32, 16, 16, 2, merged=True, sliding=True), id="sliding-narrow"
        ),
        pytest.param(48, 64, 3, 2, conv.Config(64, 32, 32, sliding=True), id="sliding-wide"),
        pytest.param(3, 32, 3, 1, conv.Config(64, 32, 32, staged=True), id="padded-to-four-channels"),
    ],
)
def test_conv(channels, filters, taps, groups, config):
    x = halves(2, 7, 5, channels).movedim(-1, 1)
    w = halves(filters, taps, taps, channels // groups).movedim(-1, 1)
    out = halves(2, 7, 5, filters).movedim(-1, 1)
    conv.conv(out, x, w, 1, taps // 2, 1, groups, config=config)
    expected = torch.conv2d(x.double(), w.double(), padding=taps // 2, groups=groups)
    torch.testing.assert_close(out, expected.half(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("schedule", ["data-parallel", "split-k"])
def test_gemm_with_a_different_width_for_each_operand(schedule):
    out, a, b = halves(68, 70), halves(1160, 68).T, halves(70, 1160).T
    gemm.matmul(out, a, b, schedule=schedule, workgroups=160, config=gemm.Config(64, 64, 32))
    torch.testing.assert_close(out, (a.double() @ b.double()).half(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(2, 100, 70), (2, 3, 520)])
def test_permute_in_fitted_tiles(shape):
    src = torch.randn(shape).mT
    for config in permute.candidates(torch.empty(src.shape), src):
        dst = torch.zeros(src.shape)
        permute.permute_copy(dst, src, config=config)
        assert torch.equal(dst, src)


@pytest.mark.parametrize("row", [(), (8,)])
def test_tiny_bf16_values_bypass_the_fp32_sums_and_are_added_once(row):
    tiny = 2.0**-130
    src = torch.tensor([tiny, tiny, 3.0, -tiny, tiny, 1.0]).bfloat16().view(6, *[1] * len(row))
    out = torch.zeros(3, *row).bfloat16()
    atomic.scatter_add(out, torch.tensor([0, 0, 1, 2, 3, 1]), src.expand(6, *row).contiguous())
    assert out.view(3, -1)[:, -1].tolist() == [2 * tiny, 4.0, -tiny]
