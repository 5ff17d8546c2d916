import pytest
import torch
import triton
import triton.language as tl
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gfxemu
from gfxkernels import gemm
from gfxkernels.gemm.heuristic import cheapest
from gfxkernels.gemm.indexing import drawn_in
from gfxkernels.gemm.problem import Product
from gfxkernels.gemm.schedules import make_plan
from gfxkernels.gemm.staging import shape_of
from support.kernel_devices import pretend_nvidia


def operands(m, n, k, dtype=torch.float16):
    generator = torch.Generator().manual_seed(m + n + k)
    a, b = (torch.randn(shape, generator=generator).to(dtype) for shape in ((m, k), (k, n)))
    return torch.full((m, n), torch.nan, dtype=dtype), a, b


def shapes_only(m, n, k, dtype=torch.float16):
    return tuple(torch.empty(shape, dtype=dtype, device="meta") for shape in ((m, n), (m, k), (k, n)))


@pytest.mark.parametrize("schedule", gemm.SCHEDULES)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(tiles=st.integers(1, 9), steps=st.integers(1, 7), units=st.integers(1, 8))
@example(tiles=7, steps=5, units=3)  # Runs that begin in one tile, cover the next and end in a third.
@example(tiles=2, steps=7, units=6)  # Several runs in a tile, of which the last is short.
def test_a_plan_covers_each_step_once_and_gives_each_partial_sum_its_own_slot(schedule, tiles, steps, units):
    """The terms are whole and positive, so a lost or repeated step shows, as does a shared slot."""
    config, generator = gemm.Config(64, 64, 32), torch.Generator().manual_seed(0)
    m, k = tiles * config.m, steps * config.k
    a, b = (torch.randint(1, 3, shape, generator=generator).half() for shape in ((m, k), (k, config.n)))
    out = torch.full((m, config.n), torch.nan).half()
    with gfxemu.emulate("gfx942"):
        assert schedule in gemm.matmul(out, a, b, schedule=schedule, workgroups=units, config=config)
    assert torch.equal(out.float(), a.float() @ b.float())


def test_the_hybrid_shares_the_ragged_wave_and_one_full_wave():
    plan = make_plan("hybrid", tiles=43, steps=16, workgroups=10)
    assert (plan.whole_tiles, plan.shared_tiles, plan.sharers) == (30, 13, 10)


def test_the_hybrid_shares_only_a_ragged_wave_that_fills_over_half_the_card():
    plan = make_plan("hybrid", tiles=220, steps=216, workgroups=132)
    assert (plan.whole_tiles, plan.shared_tiles, plan.sharers, plan.depths) == (132, 88, 132, 3)


@triton.jit
def first_rows(out, extent):
    tl.store(out + tl.program_id(0), drawn_in(tl.program_id(0) * 128, extent, 128, True))


@pytest.mark.parametrize(
    ("extent", "expected"),
    [(256, [0, 128]), (272, [0, 128, 144]), (269, [0, 128, 144]), (255, [0, 128]), (40, [0])],
)
def test_the_copy_engine_s_last_tile_ends_within_a_vector_of_the_edge(extent, expected):
    out = torch.full((len(expected),), -1, dtype=torch.int32)
    with gfxemu.emulate("gfx942"):
        first_rows[(len(out),)](out, extent)
    assert out.tolist() == expected


def test_the_workspace_follows_the_workgroups_and_not_the_problem():
    config = gemm.Config(64, 64, 32)
    with gfxemu.emulate("gfx942"):
        sizes = {
            gemm.workspace_size(*shapes_only(m, 640, 4096), schedule="stream-k", workgroups=7, config=config)
            for m in (640, 6400)
        }
        assert gemm.workspace_size(*shapes_only(64, 64, 4096), schedule="data-parallel") == 0
    assert sizes == {2 * 7 * 64 * 64 * 4}


@pytest.mark.parametrize("schedule", ["split-k", "stream-k", "hybrid"])
def test_results_are_the_same_bits_whatever_the_order_and_the_workspace_held(schedule):
    results = []
    for seed, garbage in ((0, 0xFF), (1, 0x00), (5, 0x7F)):
        out, a, b = operands(131, 67, 195)
        with gfxemu.emulate("gfx942", seed=seed):
            size = gemm.workspace_size(out, a, b, schedule=schedule, workgroups=5)
            workspace = torch.full((size,), garbage, dtype=torch.uint8)
            path = gemm.matmul(out, a, b, schedule=schedule, workgroups=5, workspace=workspace)
        assert size > 0
        assert path.startswith(schedule)
        results.append(out)
    torch.testing.assert_close(results[0], (a.double() @ b.double()).half())
    assert all(torch.equal(results[0], other) for other in results[1:])


def test_a_new_shape_reuses_the_build():
    with gfxemu.emulate("gfx942", execute=False) as device:
        for sizes in ((131, 67, 195), (1, 17, 16), (16, 1, 33)):
            gemm.matmul(*operands(*sizes), schedule="data-parallel")
    assert len({launch.kernel.digest for launch in device.launches}) == 1


def test_one_matrix_is_broadcast_over_the_other_s_batch():
    _, a, b = operands(15, 7, 9)
    out = torch.empty(3, 5, 7, dtype=torch.float16)
    with gfxemu.emulate("gfx942"):
        gemm.matmul(out, a.view(3, 5, 9), b)
    torch.testing.assert_close(out, (a.double() @ b.double()).half().view(3, 5, 7))


def test_fp32_is_ieee_unless_asked_otherwise():
    errors = {}
    for precision in ("ieee", "tf32"):
        out, a, b = operands(32, 32, 64, torch.float32)
        with gfxemu.emulate("gfx942"):
            gemm.matmul(out, a, b, precision=precision)
        errors[precision] = (out - a.double() @ b.double()).abs().max()
    assert errors["ieee"] < 1e-4 < errors["tf32"] < 0.1


@pytest.mark.parametrize(("sizes", "shares"), [((256, 256, 65536), True), ((8192, 8448, 2048), False)])
def test_steps_are_shared_only_when_tiles_are_too_few(monkeypatch, sizes, shares):
    with gfxemu.emulate("gfx942"):
        assert (gemm.workspace_size(*shapes_only(*sizes)) > 0) == shares
    pretend_nvidia(monkeypatch)
    assert (gemm.workspace_size(*shapes_only(*sizes)) > 0) == shares


def test_hopper_takes_stream_k_for_a_long_product_whose_tiles_leave_a_quarter_of_it_idle(monkeypatch):
    pretend_nvidia(monkeypatch)
    out, _, b = shapes_only(512, 6400, 65536, torch.bfloat16)
    tile, plan = cheapest(shape_of(Product.of(out, b.new_empty(65536, 512).T, b)), None, None, None)
    assert (plan.schedule, plan.shared_tiles, tile.m * tile.n) == ("stream-k", 100, 128 * 256)
    assert 120 < plan.sharers <= 132
    assert plan.depths == 5


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (4096, 4096, 4096), (16, 7000, 512), (1023, 1025, 2047)])
def test_a_card_with_little_shared_memory_gets_tiles_that_fit(monkeypatch, sizes, dtype):
    pretend_nvidia(monkeypatch, lds_bytes=101376)
    arguments = shapes_only(*sizes, dtype)
    options = gemm.candidates(*arguments)
    assert gemm.choose(*arguments) in options
    assert all(each.stages * (each.m + each.n) * each.k * dtype.itemsize <= 101376 for each in options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": torch.zeros(8, 64)}, "convert them all"),
        ({"b": torch.zeros(63, 8).half()}, r"pass \(M, K\) and \(K, N\)"),
        ({"b": torch.zeros(64).half()}, "pass matrices"),
        ({"out": torch.zeros(8, 9).half()}, r"shape \(8, 8\)"),
        ({"out": torch.zeros(8).half().expand(8, 8)}, "broadcast view"),
        ({"schedule": "stream"}, "one of data-parallel"),
        ({"workgroups": 0}, "whole number from 1"),
        ({"precision": "fast"}, "one of ieee"),
        ({"config": "64x64"}, "candidates"),
        ({"workspace": torch.zeros(16, dtype=torch.uint8)}, "asks for"),
        ({"workspace": torch.zeros(2**16)}, "uint8"),
        ({"workspace": torch.zeros(2**16, dtype=torch.uint8)[1:]}, "multiple of 16"),
    ],
)
def test_bad_arguments_say_what_to_pass(change, message):
    arguments = dict(zip(("out", "a", "b"), operands(8, 8, 64), strict=True), schedule="split-k")
    arguments["config"] = gemm.Config(64, 64, 32)
    with gfxemu.emulate("gfx942"), pytest.raises(ValueError, match=message):
        gemm.matmul(**arguments | change)
