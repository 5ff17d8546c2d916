"""How a tile of sums reaches the output, and the kernel that adds up partial tiles."""

import triton
import triton.language as tl

from gfxkernels.gemm.indexing import drawn_in, locate, pointers, within
from gfxkernels.launch import Kernel, take_turn


@triton.jit
def store_tile(
    result: tl.tuple, total: tl.tensor, batch: tl.tensor, rows: tl.tensor, columns: tl.tensor,
    AXIS: tl.constexpr, WIDTH: tl.constexpr, WIDE: tl.constexpr, DRAWN_IN: tl.constexpr, bias: tl.tensor,
) -> None:  # fmt: skip
    """`bias` is None, or runs along the rows or along the columns: its other stride is 0."""
    out, strides, m, n, top, edge, bias_m, bias_n = result
    at = pointers(out, strides, batch, rows, columns, AXIS, WIDTH, WIDE)
    if bias is not None:
        down = tl.load(bias + rows * bias_m, mask=(rows < m) & (bias_n == 0), other=0.0)
        across = tl.load(bias + columns * bias_n, mask=(columns < n) & (bias_n != 0), other=0.0)
        total += down.to(tl.float32)[:, None] + across.to(tl.float32)[None, :]
    values, own = total.to(out.dtype.element_ty), within(rows, columns, m, n, AXIS, WIDTH)
    if DRAWN_IN:
        own &= (rows >= top)[:, None] & (columns >= edge)[None, :]
    tl.store(at, values, mask=own)


@triton.jit
def store_partial(at: tl.tensor, total: tl.tensor) -> None:
    rows, columns = tl.arange(0, total.shape[0])[:, None], tl.arange(0, total.shape[1])[None, :]
    tl.store(at + (rows * total.shape[1] + columns), total)


@Kernel
def add_partials(
    out: tl.tensor, partials: tl.tensor, bias: tl.tensor,
    m: tl.int32, n: tl.int32, bias_m: tl.int64, bias_n: tl.int64,
    out_b: tl.int64, out_m: tl.int64, out_n: tl.int64,
    whole_tiles: tl.int32, sharers: tl.int32, steps: tl.int32, run: tl.int32,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, ROWS: tl.constexpr, PARTS: tl.constexpr,
    OUT_AXIS: tl.constexpr, OUT_WIDTH: tl.constexpr, WIDE: tl.constexpr,
    COPY_ENGINE: tl.constexpr, OVERLAP: tl.constexpr,
) -> None:  # fmt: skip
    """Finish ROWS rows of a shared tile, reading PARTS partial sums at a time, always in one order."""
    tile = tl.program_id(0) // (BLOCK_M // ROWS)
    strip = tl.program_id(0) % (BLOCK_M // ROWS) * ROWS + tl.arange(0, ROWS)
    first, last = tile * steps // run, (tile * steps + steps - 1) // run
    batch, top, edge = locate(whole_tiles + tile, m, n, BLOCK_M, BLOCK_N)
    row, column = drawn_in(top, m, BLOCK_M, COPY_ENGINE), drawn_in(edge, n, BLOCK_N, COPY_ENGINE)
    take_turn(OVERLAP)
    if first != last:
        place = strip[:, None] * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
        total = tl.zeros((ROWS, BLOCK_N), tl.float32)
        for lowest in range(first, last + 1, PARTS):
            for part in tl.static_range(PARTS):
                sharer = lowest + part
                slot = tl.where(sharer * run < tile * steps, sharer + sharers, sharer)
                total += tl.load(partials + slot * (BLOCK_M * BLOCK_N) + place, sharer <= last, other=0.0)
        rows, columns = row + strip, column + tl.arange(0, BLOCK_N)
        result = (out, (out_b, out_m, out_n), m, n, top, edge, bias_m, bias_n)
        store_tile(result, total, batch, rows, columns, OUT_AXIS, OUT_WIDTH, WIDE, COPY_ENGINE, bias)
