"""One kernel for every schedule. See `schedules`."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents

from gfxkernels.access import known_stride, multiple, tile_strides
from gfxkernels.gemm.indexing import drawn_in, locate, pointers, within
from gfxkernels.gemm.results import store_partial, store_tile
from gfxkernels.launch import Kernel, take_turn

THINNEST_DOT = tl.constexpr(16)
"""A tile with fewer columns is multiplied a column at a time, straight from registers."""


@triton.jit
def _copy_engine_load(
    descriptor: tl.tensor, batch: tl.tensor, row: tl.tensor, column: tl.tensor, AXIS: tl.constexpr
) -> tl.tensor:
    tile = descriptor.load([batch, row, column] if AXIS == 1 else [batch, column, row])
    matrix = tile.reshape(tile.shape[1], tile.shape[2])
    return matrix if AXIS == 1 else matrix.T


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, total: tl.tensor, PRECISION: tl.constexpr) -> tl.tensor:
    if total.dtype.is_fp64():
        return tl.dot(a.to(tl.float64), b.to(tl.float64), total, PRECISION, out_dtype=tl.float64)
    else:
        return tl.dot(a, b, total, input_precision=PRECISION)


@triton.jit
def _multiply_columns(
    a_rows: tl.tensor, real_rows: tl.tensor, b: tl.tensor, b_n: tl.tensor, columns: tl.tensor,
    begin: tl.tensor, end: tl.tensor, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """For operands that are both contiguous along K. Each lane sums its own vectors until the end."""
    BLOCK_M: tl.constexpr = a_rows.shape[0]
    sums: tl.tuple = ()
    for _ in tl.static_range(BLOCK_N):
        sums += (tl.zeros((BLOCK_M, BLOCK_K // WIDTH), tl.float32),)
    for start in tl.range(begin, end, BLOCK_K, num_stages=1):
        depth = multiple(start, WIDTH) + tl.arange(0, BLOCK_K)[None, :]
        inside = depth < multiple(end, WIDTH)
        left = tl.load(a_rows + depth, mask=real_rows & inside, other=0.0).to(tl.float32)
        updated: tl.tuple = ()
        for j in tl.static_range(BLOCK_N):
            right = tl.load(b + j * b_n + depth, mask=inside & (j < columns), other=0.0).to(tl.float32)
            updated += (sums[j] + tl.sum((left * right).reshape(BLOCK_M, BLOCK_K // WIDTH, WIDTH), 2),)
        sums = updated
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for j in tl.static_range(BLOCK_N):
        total = tl.where(tl.arange(0, BLOCK_N)[None, :] == j, tl.sum(sums[j], 1)[:, None], total)
    return total


@Kernel
def multiply_tiles(
    out: tl.tensor, a: tl.tensor, a_tail: tl.tensor, b: tl.tensor, partials: tl.tensor, bias: tl.tensor,
    m: tl.int32, n: tl.int32, k: tl.int32, bias_m: tl.int64, bias_n: tl.int64,
    out_b: tl.int64, out_m: tl.int64, out_n: tl.int64,
    a_b: tl.int64, a_m: tl.int64, a_k: tl.int64,
    b_b: tl.int64, b_k: tl.int64, b_n: tl.int64,
    whole_tiles: tl.int32, shared_tiles: tl.int32, sharers: tl.int32,
    steps: tl.int32, run: tl.int32, splits: tl.int32, hands_over: tl.int32,
    BLOCK_M: tl.constexpr, TAIL: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr,
    OUT_AXIS: tl.constexpr, OUT_WIDTH: tl.constexpr,
    A_AXIS: tl.constexpr, A_WIDTH: tl.constexpr, B_AXIS: tl.constexpr, B_WIDTH: tl.constexpr,
    WIDE: tl.constexpr, PRECISION: tl.constexpr, DOUBLE: tl.constexpr,
    SHARING: tl.constexpr, COPY_ENGINE: tl.constexpr, OVERLAP: tl.constexpr,
) -> None:  # fmt: skip
    """Compute one whole tile, or one run of steps of the shared tiles.

    With COPY_ENGINE, `a` and `b` are tensor descriptors, and a tile may have TAIL further rows, which
    `a_tail` describes. `bias` may be None.
    """
    take_turn(OVERLAP)
    if OVERLAP and hands_over:
        gdc_launch_dependents()  # The next kernel may be set up meanwhile.
    sharer = tl.program_id(0) - whole_tiles
    first_tile, tile_count, start, length = tl.program_id(0), 1, 0, steps
    if SHARING and sharer >= 0:
        # Neighbours take the same split of different tiles, so that they read the same operands together.
        sharer = sharer % (sharers // splits) * splits + sharer // (sharers // splits)
        first_tile, start = whole_tiles + sharer * run // steps, sharer * run % steps
        length = tl.minimum(run, shared_tiles * steps - sharer * run)
        tile_count = tl.cdiv(start + length, steps)

    for turn in tl.range(tile_count, num_stages=1, disable_licm=True):
        # The end of the first tile comes last. Then all runs are at about the same depth, or as far from the
        # end, and find each other's operands in L2.
        visit = tl.where(turn + 1 < tile_count, turn + 1, 0)
        first = tl.maximum(start - visit * steps, 0)
        last = tl.minimum(start + length - visit * steps, steps)
        if not SHARING:
            # If the loop might be skipped, NVIDIA's assembler can wait after every matrix instruction.
            tl.assume(first < last)
        batch, top, edge = locate(first_tile + visit, m, n, BLOCK_M + TAIL, BLOCK_N)
        row, column = drawn_in(top, m, BLOCK_M + TAIL, COPY_ENGINE), drawn_in(edge, n, BLOCK_N, COPY_ENGINE)
        rows, columns = row + tl.arange(0, BLOCK_M), column + tl.arange(0, BLOCK_N)
        total = tl.zeros((BLOCK_M, BLOCK_N), tl.float64 if DOUBLE else tl.float32)
        if COPY_ENGINE:
            a_batch, b_batch = tl.where(a_b == 0, 0, batch), tl.where(b_b == 0, 0, batch)
            if TAIL:
                tail = tl.zeros((TAIL, BLOCK_N), total.dtype)
            for step in range(first, last):
                a_tile = _copy_engine_load(a, a_batch, row, step * BLOCK_K, A_AXIS)
                if TAIL:
                    a_rest = _copy_engine_load(a_tail, a_batch, row + BLOCK_M, step * BLOCK_K, A_AXIS)
                b_tile = _copy_engine_load(b, b_batch, step * BLOCK_K, column, B_AXIS)
                total = _dot(a_tile, b_tile, total, PRECISION)
                if TAIL:
                    tail = _dot(a_rest, b_tile, tail, PRECISION)
        elif BLOCK_N < THINNEST_DOT:
            a_rows = a + batch * known_stride(a_b, A_WIDTH, WIDE)
            a_rows += rows[:, None] * known_stride(a_m, A_WIDTH, WIDE)
            b_next = known_stride(b_n, B_WIDTH, WIDE)
            b_first = b + batch * known_stride(b_b, B_WIDTH, WIDE) + column * b_next
            total = _multiply_columns(
                a_rows, rows[:, None] < m, b_first, b_next, n - column,
                first * BLOCK_K, tl.minimum(last * BLOCK_K, k), BLOCK_N, BLOCK_K, A_WIDTH,
            )  # fmt: skip
        else:
            depth = tl.arange(0, BLOCK_K)
            a_at = pointers(a, (a_b, a_m, a_k), batch, rows, first * BLOCK_K + depth, A_AXIS, A_WIDTH, WIDE)
            b_at = pointers(
                b, (b_b, b_k, b_n), batch, first * BLOCK_K + depth, columns, B_AXIS, B_WIDTH, WIDE
            )
            a_step = BLOCK_K * tile_strides(a_m, a_k, A_AXIS, A_WIDTH, WIDE)[1]
            b_step = BLOCK_K * tile_strides(b_k, b_n, B_AXIS, B_WIDTH, WIDE)[0]
            for step in range(first, last):
                left = k - step * BLOCK_K
                a_tile = tl.load(a_at, mask=within(rows, depth, m, left, A_AXIS, A_WIDTH), other=0.0)
                b_tile = tl.load(b_at, mask=within(depth, columns, left, n, B_AXIS, B_WIDTH), other=0.0)
                total = _dot(a_tile, b_tile, total, PRECISION)
                a_at += a_step
                b_at += b_step

        total = total.to(tl.float32)
        if not SHARING or last - first == steps:
            result = (out, (out_b, out_m, out_n), m, n, top, edge, bias_m, bias_n)
            store_tile(result, total, batch, rows, columns, OUT_AXIS, OUT_WIDTH, WIDE, COPY_ENGINE, bias)
            if TAIL:
                further = row + BLOCK_M + tl.arange(0, TAIL)
                store_tile(
                    result, tail, batch, further, columns, OUT_AXIS, OUT_WIDTH, WIDE, COPY_ENGINE, bias
                )
        else:
            slot = partials + (sharer + tl.minimum(visit, 1) * sharers) * ((BLOCK_M + TAIL) * BLOCK_N)
            store_partial(slot, total)
            if TAIL:
                store_partial(slot + BLOCK_M * BLOCK_N, tail)
