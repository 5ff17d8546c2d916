"""Cases of the GEMM family. Sizes are (m, n, k) or (batch, m, n, k)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from gfxgate import Case, Layout
from gfxsuites.cases import COST, DTYPES, LIMIT, LONG_AXIS, MANY, OURS, TIMED

T = "transposed"


def product(
    name: str,
    dtype: str,
    sizes: tuple[int, ...],
    a: Layout | str = "dense",
    b: Layout | str = "dense",
    out: Layout | str = "dense",
    **options: Any,
) -> Case:
    defaults: dict[str, Any] = {
        "values": ("normal", "normal"),
        "workspace": False,
        "schedule": None,
        "workgroups": None,
    }
    return Case(name, dtype, sizes=sizes, a=a, b=b, out=out, **defaults | options)


def _hazards(dtype: str, batch: tuple[int, ...]) -> Iterator[Case]:
    def case(name: str, m: int, n: int, k: int, *layouts: Layout | str, **options: Any) -> Case:
        return product(f"batch-{name}" if batch else name, dtype, (*batch, m, n, k), *layouts, **options)

    # fp32 has no matrix instruction on gfx1100, so the emulator takes longer over each step.
    long_k = 1099 if dtype != "fp32" else 331
    yield case("round", 128, 64, 64)
    yield case("tile-minus-1", 63, 127, 31)
    yield case("tile-plus-1", 65, 129, 33, sweep=not batch)
    yield case("aligned-tail", 80, 48, 112, sweep=not batch)
    yield case("aligned-offset", 32, 48, 32, "offset", Layout(offset=3), "offset")
    yield case("transposed", 37, 45, 51, T, T, T)
    yield case("strided", 37, 45, 51, Layout(order="reversed", step=2), "stepped", Layout(order=T, step=3))
    yield case("sliced", 37, 45, 51, "sliced", Layout(pad=4), "sliced")
    yield case("broadcast", 37, 45, 51, "dense", Layout(broadcast=(0,)))
    yield case("empty-m", 0, 45, 51)
    yield case("empty-k", 37, 45, 0)
    yield case("long-k", 19, 23, long_k, schedules=2)
    yield case("non-finite", 37, 45, 51, values=("non-finite", "non-finite"))
    yield case("subnormal-a", 19, 23, 21, values=("subnormal", "large"))
    yield case("subnormal-b", 19, 23, 21, values=("large", "subnormal"))
    yield case("far-rows", 5, 7, 9, "far-rows", "far-rows", "far-rows")
    yield case("far-tiles", 261, 7, 131, "far-rows", "far-rows", "far-rows")  # A tile's base overflows too.
    yield case("far", 5, 7, 9, "far", "far", "far")
    yield case("reuse", 67, 37, 163, after=case("first", 21, 69, 195), schedules=2)
    yield case("workspace", 67, 21, 163, workspace=True, after=case("first", 21, 69, 195, workspace=True))
    yield case(
        "workspace-long-k", 19, 23, long_k, workspace=True, after=case("first", 37, 45, 35, workspace=True)
    )
    yield case("tall", LONG_AXIS, 3, 3, **LIMIT)
    yield case("wide", 3, LONG_AXIS, 3, **LIMIT)


def _shapes(dtype: str) -> Iterator[Case]:
    yield product("one-row", dtype, (1, 45, 51))
    yield product("one-column-one-k", dtype, (37, 1, 1))
    yield product("transposed-a", dtype, (48, 32, 80), T)
    yield product("transposed-b", dtype, (48, 32, 80), "dense", T)
    yield product("many-tiles", dtype, (9 * 128 + 5, 131, 35))
    # More tiles, of up to 128 rows, than any target has compute units, and a number that none divides.
    yield product("more-tiles-than-units", dtype, (359 * 128 - 5, 3, 67))
    yield product("batch-of-359", dtype, (359, 3, 5, 67))
    yield product("batch-many-tiles", dtype, (2, 9 * 64 + 5, 67, 35))
    yield product("batch-of-1", dtype, (1, 37, 45, 51))
    yield product("batch-of-0", dtype, (0, 37, 45, 51))
    yield product("batch-many", dtype, (MANY, 3, 5, 7), **LIMIT)


def _on_schedule(dtype: str, schedule: str, name: str, sizes: tuple[int, ...], **options: Any) -> Case:
    return product(name, dtype, sizes, schedule=schedule, **OURS, **options)


def _schedules(dtype: str) -> Iterator[Case]:
    """Planned for a few workgroups, so that small problems reach every kind of partition."""
    for schedule in ("data-parallel", "split-k", "stream-k", "hybrid"):
        case = partial(_on_schedule, dtype, schedule)
        yield case(f"{schedule}-few-tiles", (48, 80, 304), workgroups=13, workspace=True, sweep=True)
        yield case(f"{schedule}-many-tiles", (7, 67, 21, 99), workgroups=4, schedules=2)
    # Stream-K in runs of two thirds of a tile, whose steps are padded to a multiple of three.
    yield _on_schedule(dtype, "stream-k", "stream-k-in-step", (2, 19, 23, 347), workgroups=3)
    first = product("first", dtype, (21, 69, 195), schedule="split-k", workgroups=8, workspace=True)
    stream = partial(_on_schedule, dtype, "stream-k", workgroups=7)
    yield stream("stream-k-reuse", (67, 21, 163), workspace=True, after=first)
    yield stream("stream-k-far", (5, 7, 131), a="far-rows", b="sliced", out="far")
    yield stream("stream-k-non-finite", (37, 45, 131), values=("non-finite", "non-finite"))


def _staged() -> Iterator[Case]:
    """Odd sizes that are large enough to be copied into whole vectors first."""
    options: dict[str, Any] = {"values": ("non-finite", "normal"), "sweep": True, **OURS}
    yield product("staged", "fp16", (131, 133, 129), **options)
    yield product("staged", "fp32", (131, 133, 129), "dense", T, **options)


def _nvidia_tiles() -> Iterator[Case]:
    """Those of 192 and 320 rows, and those for fp32 operands that are both contiguous along K."""
    card: dict[str, Any] = {"on": "card", "sweep": True, **OURS}
    yield product("tails", "fp16", (2, 472, 264, 520), schedule="stream-k", workgroups=5, **card)
    # The last tiles move back over their neighbours, by a whole number of vectors or not.
    yield product("drawn-in", "bf16", (2, 331, 269, 136), "dense", T, schedule="data-parallel", **card)
    yield product("drawn-in-transposed", "fp16", (328, 264, 520), T, T, T, schedule="split-k", **card)
    for rows, k in ((1, 1100), (3, 1100), (2, 34004), (37, 1100)):
        yield product(f"{rows}-rows-by-{k}", "fp32", (rows, 75, k), "dense", T, **card)


def _real() -> Iterator[Case]:
    """DeepBench and rocBLAS shapes, scaled down with their layouts and divisibility kept."""
    yield product("deepbench-1760x16x1760", "fp16", (176, 16, 176))
    yield product("deepbench-1760x7133x1760", "fp16", (48, 141, 176), "dense", T)
    yield product("deepbench-5124x700x2048", "fp16", (68, 76, 128))
    yield product("deepbench-7680x1x2560", "fp16", (240, 1, 160))
    yield product("deepbench-512x2x500000", "fp16", (32, 2, 2000))
    yield product("deepbench-3072x16x1024", "fp16", (96, 16, 128), T)
    yield product("rocblas-1600x512x1024", "bf16", (80, 32, 64), T, T, T)
    yield product("rocblas-2048x1139x512", "fp32", (64, 35, 32), T, T, T)
    yield product("rocblas-64x96x1024x1024", "fp16", (2, 96, 64, 64), T, "dense", T)


def _cost() -> Iterator[Case]:
    for dtype in ("fp16", "bf16"):
        yield product("cost-square", dtype, (128, 128, 256), sweep=True, **COST)
    yield product("cost-square", "fp32", (64, 64, 128), sweep=True, **COST)
    yield product("cost-transposed-b", "fp16", (128, 128, 256), "dense", T, **COST)
    yield product("cost-odd", "fp16", (127, 131, 251), **COST)
    for schedule, workgroups in (("data-parallel", 2), ("split-k", 20), ("stream-k", 7), ("hybrid", 2)):
        options = {"schedule": schedule, "workgroups": workgroups, **COST, **OURS}
        yield product(f"cost-{schedule}", "fp16", (5, 128, 128, 256), **options)


def _timed() -> Iterator[Case]:
    def timed(dtype: str, *sizes: int, a: str = "dense", b: str = "dense") -> Case:
        name = "x".join(map(str, sizes)) + "-at" * (a == T) + "-bt" * (b == T)
        return product(name, dtype, sizes, a, b, **TIMED)

    yield timed("fp16", 4096, 4096, 4096)
    yield timed("bf16", 2048, 2048, 2048, b=T)
    yield timed("fp32", 1024, 2048, 1024)
    yield timed("fp16", 1536, 1536, 16384)
    yield timed("fp16", 2176, 2176, 8192)
    yield timed("fp16", 256, 256, 65536)
    yield timed("fp16", 512, 16, 500000)
    yield timed("fp16", 1760, 7000, 1760, a=T)
    yield timed("fp16", 4096, 32, 4096)
    yield timed("fp16", 7680, 16, 2560, a=T)
    yield timed("fp16", 5124, 700, 2048)
    yield timed("fp16", 512, 3000, 2048)
    yield timed("bf16", 256, 8976, 22016)
    # Hopper takes stream-K for this gradient of a weight.
    yield timed("bf16", 512, 6400, 65536, a=T)
    yield timed("fp32", 512, 4096, 2304, b=T)
    yield timed("bf16", 1898, 1267, 929, b=T)
    yield timed("fp16", 64, 512, 512, 64)


def _checked(dtype: str) -> Iterator[Case]:
    yield from _hazards(dtype, ())
    yield from _hazards(dtype, (3,))
    yield from _shapes(dtype)
    yield from _schedules(dtype)


CASES = (
    *(case for dtype in DTYPES for case in _checked(dtype)),
    *_staged(),
    *_nvidia_tiles(),
    *_real(),
    *_cost(),
    *_timed(),
)
