"""One kernel for every schedule, and the one that adds up partial tiles. See `schedules`."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from gfxkernels.access import known_stride, tile_mask, tile_strides
from gfxkernels.launch import Kernel

_BAND = tl.constexpr(8)
"""Tiles run in bands of this many rows, so that neighbours in time share operands in L2."""


@triton.jit
def _locate(
    tile: tl.tensor, m: tl.tensor, n: tl.tensor, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A tile's batch, first row and first column."""
    down, across = tl.cdiv(m, BLOCK_M).to(tl.uint32), tl.cdiv(n, BLOCK_N).to(tl.uint32)
    batch, tile = tile.to(tl.uint32) // (down * across), tile.to(tl.uint32) % (down * across)
    band, tile = tile // (_BAND * across), tile % (_BAND * across)
    height = tl.minimum(down - band * _BAND, _BAND)
    row, column = band * _BAND + tile % height, tile // height
    return batch.to(tl.int32), row.to(tl.int32) * BLOCK_M, column.to(tl.int32) * BLOCK_N


@triton.jit
def _pointers(
    base: tl.tensor,
    strides: tl.tuple,
    batch: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    AXIS: tl.constexpr,
    WIDTH: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tensor:
    row_stride, column_stride = tile_strides(strides[1], strides[2], AXIS, WIDTH, WIDE)
    base += batch * known_stride(strides[0], WIDTH, WIDE)
    return base + (rows[:, None] * row_stride + columns[None, :] * column_stride)


@triton.jit
def _copy_engine_load(
    descriptor: tl.tensor, row: tl.tensor, column: tl.tensor, AXIS: tl.constexpr
) -> tl.tensor:
    return descriptor.load([row, column]) if AXIS == 1 else descriptor.load([column, row]).T


@Kernel
def multiply_tiles(
    out: tl.tensor, a: tl.tensor, b: tl.tensor, partials: tl.tensor,
    m: tl.int32, n: tl.int32, k: tl.int32,
    out_b: tl.int64, out_m: tl.int64, out_n: tl.int64,
    a_b: tl.int64, a_m: tl.int64, a_k: tl.int64,
    b_b: tl.int64, b_k: tl.int64, b_n: tl.int64,
    whole_tiles: tl.int32, shared_tiles: tl.int32, sharers: tl.int32,
    steps: tl.int32, run: tl.int32, splits: tl.int32,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    OUT_AXIS: tl.constexpr, OUT_WIDTH: tl.constexpr,
    A_AXIS: tl.constexpr, A_WIDTH: tl.constexpr, B_AXIS: tl.constexpr, B_WIDTH: tl.constexpr,
    WIDE: tl.constexpr, PRECISION: tl.constexpr,
    SHARING: tl.constexpr, COPY_ENGINE: tl.constexpr, OVERLAP: tl.constexpr,
) -> None:  # fmt: skip
    """Compute one whole tile, or one run of steps of the shared tiles.

    With COPY_ENGINE, `a` and `b` are tensor descriptors. With OVERLAP, `add_partials` is started early.
    """
    if OVERLAP:
        gdc_launch_dependents()
    sharer = tl.program_id(0) - whole_tiles
    first_tile, tile_count, start, length = tl.program_id(0), 1, 0, steps
    if SHARING and sharer >= 0:
        # Neighbours take the same split of different tiles, so that they read the same operands together.
        sharer = sharer % (sharers // splits) * splits + sharer // (sharers // splits)
        first_tile, start = whole_tiles + sharer * run // steps, sharer * run % steps
        length = tl.minimum(run, shared_tiles * steps - sharer * run)
        tile_count = tl.cdiv(start + length, steps)

    for visit in tl.range(tile_count, num_stages=1, disable_licm=True):
        first = tl.maximum(start - visit * steps, 0)
        last = tl.minimum(start + length - visit * steps, steps)
        if not SHARING:
            # If the loop might be skipped, NVIDIA's assembler can wait after every matrix instruction.
            tl.assume(first < last)
        batch, row, column = _locate(first_tile + visit, m, n, BLOCK_M, BLOCK_N)
        rows, columns = row + tl.arange(0, BLOCK_M), column + tl.arange(0, BLOCK_N)
        total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        if COPY_ENGINE:
            for step in range(first, last):
                a_tile = _copy_engine_load(a, row, step * BLOCK_K, A_AXIS)
                b_tile = _copy_engine_load(b, step * BLOCK_K, column, B_AXIS)
                total = tl.dot(a_tile, b_tile, total, input_precision=PRECISION)
        else:
            depth = tl.arange(0, BLOCK_K)
            a_at = _pointers(a, (a_b, a_m, a_k), batch, rows, first * BLOCK_K + depth, A_AXIS, A_WIDTH, WIDE)
            b_at = _pointers(
                b, (b_b, b_k, b_n), batch, first * BLOCK_K + depth, columns, B_AXIS, B_WIDTH, WIDE
            )
            a_step = BLOCK_K * tile_strides(a_m, a_k, A_AXIS, A_WIDTH, WIDE)[1]
            b_step = BLOCK_K * tile_strides(b_k, b_n, B_AXIS, B_WIDTH, WIDE)[0]
            for step in range(first, last):
                left = k - step * BLOCK_K
                a_tile = tl.load(a_at, mask=tile_mask(rows, depth, m, left, A_AXIS, A_WIDTH), other=0.0)
                b_tile = tl.load(b_at, mask=tile_mask(depth, columns, left, n, B_AXIS, B_WIDTH), other=0.0)
                total = tl.dot(a_tile, b_tile, total, input_precision=PRECISION)
                a_at += a_step
                b_at += b_step

        if not SHARING or last - first == steps:
            out_at = _pointers(out, (out_b, out_m, out_n), batch, rows, columns, OUT_AXIS, OUT_WIDTH, WIDE)
            inside = tile_mask(rows, columns, m, n, OUT_AXIS, OUT_WIDTH)
            tl.store(out_at, total.to(out.dtype.element_ty), mask=inside)
        else:
            slot = sharer + tl.minimum(visit, 1) * sharers
            within = tl.arange(0, BLOCK_M)[:, None] * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
            tl.store(partials + slot * (BLOCK_M * BLOCK_N) + within, total)


@Kernel
def add_partials(
    out: tl.tensor, partials: tl.tensor, m: tl.int32, n: tl.int32,
    out_b: tl.int64, out_m: tl.int64, out_n: tl.int64,
    whole_tiles: tl.int32, sharers: tl.int32, steps: tl.int32, run: tl.int32,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, ROWS: tl.constexpr, PARTS: tl.constexpr,
    OUT_AXIS: tl.constexpr, OUT_WIDTH: tl.constexpr, WIDE: tl.constexpr, OVERLAP: tl.constexpr,
) -> None:  # fmt: skip
    """Finish ROWS rows of a shared tile, reading PARTS partial sums at a time, always in one order."""
    tile = tl.program_id(0) // (BLOCK_M // ROWS)
    strip = tl.program_id(0) % (BLOCK_M // ROWS) * ROWS + tl.arange(0, ROWS)
    first, last = tile * steps // run, (tile * steps + steps - 1) // run
    batch, row, column = _locate(whole_tiles + tile, m, n, BLOCK_M, BLOCK_N)
    if OVERLAP:
        gdc_wait()
    if first != last:
        within = strip[:, None] * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
        total = tl.zeros((ROWS, BLOCK_N), tl.float32)
        for lowest in range(first, last + 1, PARTS):
            for part in tl.static_range(PARTS):
                sharer = lowest + part
                slot = tl.where(sharer * run < tile * steps, sharer + sharers, sharer)
                total += tl.load(partials + slot * (BLOCK_M * BLOCK_N) + within, sharer <= last, other=0.0)
        rows, columns = row + strip, column + tl.arange(0, BLOCK_N)
        out_at = _pointers(out, (out_b, out_m, out_n), batch, rows, columns, OUT_AXIS, OUT_WIDTH, WIDE)
        inside = tile_mask(rows, columns, m, n, OUT_AXIS, OUT_WIDTH)
        tl.store(out_at, total.to(out.dtype.element_ty), mask=inside)
