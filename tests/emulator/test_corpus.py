"""Kernels as people write them, with the sanitizers on, against PyTorch. Dots are in test_dots.py."""

import pytest
import torch
import triton
import triton.language as tl
from torch.nn import functional
from torch.testing import assert_close
from triton.language.extra import libdevice

import gfxemu
from support.twins import targets


@pytest.fixture(autouse=True)
def _emulated(target):
    torch.manual_seed(0)
    with gfxemu.emulate(target):
        yield


@triton.jit
def softmax_kernel(out, src, rows, columns, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        x = tl.load(src + row * columns + i, i < columns, -float("inf")).to(tl.float32)
        weights = tl.exp(x - tl.max(x))
        tl.store(out + row * columns + i, weights / tl.sum(weights), i < columns)


@targets("gfx1100")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_softmax(dtype):
    x = (5 * torch.randn(13, 781)).to(dtype)
    out = torch.empty_like(x)
    softmax_kernel[(4,)](out, x, *x.shape, 1024)
    assert_close(out, x.softmax(1))


@triton.jit
def merge_moments(mean, squares, count, other_mean, other_squares, other_count):
    total = count + other_count
    share = tl.where(total == 0, 0.0, other_count / total)
    gap = other_mean - mean
    return mean + gap * share, squares + other_squares + gap * gap * count * share, total


@triton.jit
def layer_norm_kernel(out, src, weight, bias, columns, epsilon, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0).to(tl.int64) * columns + i, i < columns
    x = tl.load(src + at, inside, 0.0).to(tl.float32)
    mean, squares, _ = tl.reduce((x, tl.zeros_like(x), inside.to(tl.float32)), 0, merge_moments)
    y = (x - mean) / tl.sqrt(squares / columns + epsilon) * tl.load(weight + i, inside) + tl.load(
        bias + i, inside
    )
    tl.store(out + at, 0.5 * y * (1 + tl.erf(y * 0.7071067811865476)), inside)


@targets("gfx90a")
def test_layer_norm_with_gelu():
    x, weight, bias = torch.randn(6, 300).half(), torch.randn(300).half(), torch.randn(300).half()
    out = torch.empty_like(x)
    layer_norm_kernel[(6,)](out, x, weight, bias, 300, 1e-5, 512)
    expected = functional.gelu(functional.layer_norm(x.float(), [300], weight.float(), bias.float()))
    assert_close(out, expected.half())


@triton.jit
def reductions_kernel(out, src, AXIS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    tile = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    x = tl.load(src + tile)
    results = (
        tl.sum(x, AXIS, keep_dims=True),
        tl.max(x, AXIS, keep_dims=True),
        tl.min(x, AXIS, keep_dims=True),
        tl.argmax(x, AXIS, keep_dims=True),
        tl.argmin(x, AXIS, keep_dims=True),
        tl.cumsum(x, AXIS),
        tl.cumsum(x, AXIS, reverse=True),
        tl.cumprod(tl.where(x < 0, -1, 1).to(x.dtype), AXIS),
    )
    for at in tl.static_range(8):
        tl.store(out + at * ROWS * COLUMNS + tile, results[at])


@targets("gfx942")
@pytest.mark.parametrize(
    ("dtype", "axis"),
    [(torch.float32, 1), (torch.int64, 0)]
    + [
        pytest.param(dtype, axis, marks=pytest.mark.slow)
        for dtype, axis in ((torch.float16, 0), (torch.float64, 1), (torch.int16, 1), (torch.bfloat16, 1))
    ],
    ids=str,
)
def test_reductions_and_scans(dtype, axis):
    x = torch.randint(-3, 4, (16, 32)).to(dtype)
    out = torch.empty(8, 16, 32, dtype=torch.float64)
    reductions_kernel[(1,)](out, x, axis, 16, 32)
    x = x.double()
    reduced = [f(x, axis, True) for f in (torch.sum, torch.amax, torch.amin, torch.argmax, torch.argmin)]
    signs = torch.where(x < 0, -1, 1)
    scanned = [x.cumsum(axis), x.flip(axis).cumsum(axis).flip(axis), signs.cumprod(axis)]
    assert torch.equal(out, torch.stack([result.double().expand_as(x) for result in reduced + scanned]))


@triton.jit
def chain(decay, value, next_decay, next_value):
    return decay * next_decay, value * next_decay + next_value


@triton.jit
def recurrence_kernel(out, decays, values, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.associative_scan((tl.load(decays + i), tl.load(values + i)), 0, chain)[1])


@targets("gfx90a")
def test_a_linear_recurrence_as_a_scan():
    decays, values, out = torch.rand(512).double(), torch.randn(512).double(), torch.empty(512).double()
    recurrence_kernel[(1,)](out, decays, values, 512)
    assert_close(out[1:], out[:-1] * decays[1:] + values[1:], rtol=1e-13, atol=1e-13)
    assert out[0] == values[0]


@triton.jit
def rearrange_kernel(out, counts, src, picks, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x, pick = tl.load(src + i), tl.load(picks + i)
    even, odd = tl.split(x.reshape(BLOCK // 2, 2))
    tl.store(out + i, tl.sort(x))
    tl.store(out + BLOCK + i, tl.flip(x, 0))
    tl.store(out + 2 * BLOCK + i, tl.gather(x, pick, 0))
    tl.store(out + 3 * BLOCK + i, tl.interleave(odd, even))
    tl.store(out + 4 * BLOCK + i, tl.trans(x.reshape(16, BLOCK // 16)).reshape(BLOCK))
    tl.store(counts + tl.arange(0, 32), tl.histogram(pick % 32, 32))


@targets("gfx1100")
@pytest.mark.parametrize(("dtype", "warps"), [(torch.float16, 4), (torch.int32, 1)], ids=str)
def test_sort_gather_and_histogram(dtype, warps):
    x, picks = (100 * torch.randn(256)).to(dtype), torch.randint(256, (256,), dtype=torch.int32)
    out, counts = torch.empty(5, 256, dtype=dtype), torch.empty(32, dtype=torch.int32)
    rearrange_kernel[(1,)](out, counts, x, picks, 256, num_warps=warps)
    expected = [x.sort().values, x.flip(0), x[picks], x.view(-1, 2).flip(1), x.view(16, 16).T]
    assert torch.equal(out, torch.stack([tensor.flatten() for tensor in expected]))
    assert torch.equal(counts.long(), torch.bincount(picks % 32, minlength=32))


@triton.jit
def atomics_kernel(cells, address, seen, index, src, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    at, x = cells + tl.load(index + i, inside), tl.load(src + i, inside)
    tl.atomic_add(at, x, inside, sem="relaxed")
    if x.dtype.primitive_bitwidth > 16:
        tl.atomic_max(at + BINS, x, inside)
        tl.atomic_min(at + 2 * BINS, x, inside, scope="sys")
        # Triton cannot compile an exchange through a buffer descriptor, so this hides the tensor.
        anywhere = tl.load(address).to(cells.dtype) + tl.load(index + i, inside)
        tl.store(seen + i, tl.atomic_xchg(anywhere + 3 * BINS, x, inside), inside)
    if x.dtype.is_int():
        tl.atomic_cas(
            cells + 4 * BINS + tl.arange(0, BINS), tl.full([BINS], 1, x.dtype), tl.full([BINS], 9, x.dtype)
        )
        tl.atomic_and(at + 5 * BINS, x | 1, inside)
        tl.atomic_or(at + 6 * BINS, x & 6, inside)
        tl.atomic_xor(at + 7 * BINS, x, inside)


@targets("gfx942")
@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64", "int32", "int64"])
def test_atomics(name):
    dtype = getattr(torch, name)
    index, x = torch.randint(16, (300,)), torch.randint(-5, 6, (300,)).to(dtype)
    if not dtype.is_floating_point:  # On gfx942, Triton compiles a signed maximum as partly unsigned.
        x = x.abs()
    cells, seen = torch.ones(8, 16, dtype=dtype), torch.zeros_like(x)
    atomics_kernel[(3,)](cells, torch.tensor(cells.data_ptr()), seen, index, x, 300, 16, 128, num_warps=2)
    ones = torch.ones(16, dtype=dtype)
    assert torch.equal(cells[0], ones.index_add(0, index, x))
    if dtype.itemsize > 2:
        assert torch.equal(cells[1], ones.scatter_reduce(0, index, x, "amax"))
        assert torch.equal(cells[2], ones.scatter_reduce(0, index, x, "amin"))
        assert sorted(seen.tolist() + cells[3].tolist()) == sorted(x.tolist() + ones.tolist())
    if not dtype.is_floating_point:
        assert torch.equal(cells[4], 9 * ones)
        expected = torch.ones(3, 16, dtype=dtype)
        for cell, value in zip(index, x, strict=True):
            expected[1, cell] |= value & 6
            expected[2, cell] ^= value
        assert torch.equal(cells[5:], expected)


@triton.jit
def random_kernel(bits, uniform, normal, seed, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(bits + i, tl.randint(seed, i))
    tl.store(uniform + i, tl.rand(seed, i))
    tl.store(normal + i, tl.randn(seed, i))


def philox(key, counter):
    words = [counter, 0, 0, 0]
    for turn in range(10):
        keys = (key + turn * 0x9E3779B9) % 2**32, turn * 0xBB67AE85 % 2**32
        first, second = divmod(0xCD9E8D57 * words[2], 2**32), divmod(0xD2511F53 * words[0], 2**32)
        words = [first[0] ^ words[1] ^ keys[0], first[1], second[0] ^ words[3] ^ keys[1], second[1]]
    return words[0]


@targets("gfx90a")
def test_random_numbers():
    bits, uniform, normal = torch.empty(4096, dtype=torch.uint32), torch.empty(4096), torch.empty(4096)
    random_kernel[(16,)](bits, uniform, normal, 1234, 256)
    assert bits.tolist() == [philox(1234, counter) for counter in range(4096)]
    assert_close(uniform, bits.view(torch.int32).abs() / 2**31)
    assert abs(normal.mean()) < 0.05 and abs(normal.std() - 1) < 0.05


@triton.autotune(
    [triton.Config({"BLOCK": 64}, num_warps=1), triton.Config({"BLOCK": 512}, num_warps=8)], ["n"]
)
@triton.heuristics({"WEIGHTED": lambda arguments: arguments["weights"] is not None})
@triton.jit
def cross_entropy_kernel(losses, logits, labels, weights, n, BLOCK: tl.constexpr, WEIGHTED: tl.constexpr):
    row = tl.program_id(0)
    label = tl.load(labels + row)
    if label < 0:
        tl.store(losses + row, 0.0)
        return
    top, total, start = -float("inf"), 0.0, 0
    while start < n:
        i = start + tl.arange(0, BLOCK)
        x = tl.load(logits + row * n + i, i < n, -float("inf"), eviction_policy="evict_first").to(tl.float32)
        new_top = tl.maximum(top, tl.max(x))
        top, total = new_top, total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top))
        start += BLOCK
    loss = top + tl.log(total) - tl.load(logits + row * n + label)
    tl.store(losses + row, loss * tl.load(weights + label) if WEIGHTED else loss)


@targets("gfx942")
def test_an_autotuned_cross_entropy():
    logits, labels, weights = torch.randn(4, 700).half(), torch.tensor([3, -100, 699, 0]), torch.rand(700)
    losses = torch.empty(4)
    cross_entropy_kernel[(4,)](losses, logits, labels, weights, 700)
    assert_close(losses, functional.cross_entropy(logits.float(), labels, weights, reduction="none"))


@triton.jit
def rotary_kernel(out, codes, src, HALF: tl.constexpr):
    i, position = tl.arange(0, HALF), tl.program_id(0)
    at = position * 2 * HALF + i
    angle = position * libdevice.pow(10000.0, -i.to(tl.float32) / HALF)
    x, y = tl.load(src + at).to(tl.float32), tl.load(src + at + HALF)
    tl.store(out + at, x * tl.cos(angle) - y * tl.sin(angle))
    tl.store(out + at + HALF, tl.clamp(x * tl.sigmoid(x), -0.25, 1.0, propagate_nan=tl.PropagateNan.ALL))
    tl.store(codes + position * HALF + i, libdevice.llrint(tl.clamp(y.to(tl.float32) * 64, -127, 127)))


@targets("gfx1100")
def test_rotation_activation_and_quantization():
    source = torch.randn(9, 2, 128).half()
    out, codes = torch.empty(9, 2, 128), torch.empty(9, 128, dtype=torch.int8)
    rotary_kernel[(9,)](out, codes, source, 128, num_warps=1)
    x, y = source.float().unbind(1)
    angle = torch.arange(9)[:, None] * 10000 ** (-torch.arange(128) / 128)
    assert_close(out[:, 0], x * angle.cos() - y * angle.sin())
    assert_close(out[:, 1], functional.silu(x).clamp(-0.25, 1))
    assert torch.equal(codes, (y * 64).clamp(-127, 127).round().to(torch.int8))


@triton.jit(noinline=True)
def collatz_step(x):
    return x // 2 if x % 2 == 0 else 3 * x + 1


@triton.jit(noinline=True)
def record(out, x):
    tl.store(out + tl.program_id(0), collatz_step(x))


@triton.jit
def calling_kernel(out, src):
    x = tl.load(src + tl.program_id(0))
    for _ in range(x % 4):
        x = collatz_step(x)
    record(out, x)


@targets("gfx942")
def test_functions_that_are_not_inlined():
    x = torch.arange(1, 41, dtype=torch.int32)
    out = torch.empty_like(x)
    calling_kernel[(40,)](out, x)
    steps = x % 4 + 1
    for step in range(4):
        x = torch.where(step < steps, torch.where(x % 2 == 0, x // 2, 3 * x + 1), x)
    assert torch.equal(out, x)


@triton.jit
def bessel_kernel(out, src):
    i = tl.arange(0, 256)
    tl.store(out + i, libdevice.j0(tl.load(src + i)))


@targets("gfx1100")
def test_a_library_function_with_a_table_of_constants():
    x, out = torch.linspace(0, 30, 256), torch.empty(256)
    bessel_kernel[(1,)](out, x)
    assert_close(out, torch.special.bessel_j0(x))
