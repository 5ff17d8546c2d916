"""Where a tile lies, and where its elements do."""

import triton
import triton.language as tl

from gfxkernels.access import known_stride, multiple, tile_mask, tile_strides

_BAND = tl.constexpr(8)
"""Tiles run in bands of this many rows, so that neighbours in time share operands in L2."""
_WIDE_TILE, _TALLEST_BAND = tl.constexpr(256), tl.constexpr(16)
"""Tiles this wide get taller bands of about equal heights, since even a short band reads all of `b`."""
_ALIGNED = tl.constexpr(8)


@triton.jit
def locate(
    tile: tl.tensor, m: tl.tensor, n: tl.tensor, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A tile's batch, first row and first column."""
    down, across = tl.cdiv(m, BLOCK_M).to(tl.uint32), tl.cdiv(n, BLOCK_N).to(tl.uint32)
    batch, tile = tile.to(tl.uint32) // (down * across), tile.to(tl.uint32) % (down * across)
    rows = tl.cdiv(down, tl.cdiv(down, _TALLEST_BAND)) if BLOCK_N >= _WIDE_TILE else _BAND
    band, tile = tile // (rows * across), tile % (rows * across)
    height = tl.minimum(down - band * rows, rows)
    row, column = band * rows + tile % height, tile // height
    return batch.to(tl.int32), row.to(tl.int32) * BLOCK_M, column.to(tl.int32) * BLOCK_N


@triton.jit
def drawn_in(start: tl.tensor, extent: tl.tensor, SIDE: tl.constexpr, COPY_ENGINE: tl.constexpr) -> tl.tensor:
    """Where the computing of a tile begins.

    The copy engine is slow to make up what lies outside a matrix: a tile that hung over the edge took up to
    1.6 times as long on an H100. So it moves back over its neighbour, and stores only its own part.
    """
    if COPY_ENGINE:
        start = multiple(tl.minimum(start, tl.maximum(extent - SIDE, 0) + _ALIGNED - 1), _ALIGNED)
    return start


@triton.jit
def pointers(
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
def within(
    rows: tl.tensor, columns: tl.tensor, height: tl.tensor, width: tl.tensor,
    AXIS: tl.constexpr, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Only a staged operand can end inside a vector. The rest of that is its own, and zero in an input."""
    if AXIS == 0:
        height += WIDTH - 1
    if AXIS == 1:
        width += WIDTH - 1
    return tile_mask(rows, columns, height, width, AXIS, WIDTH)
