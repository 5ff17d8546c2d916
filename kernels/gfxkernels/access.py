"""How wide a tensor's loads and stores may be, and how a kernel tells the compiler so."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl

from gfxkernels.launch import INT32_LIMIT

VECTOR_BYTES = 16
"""The widest load or store of one lane, in every kernel."""

POINTER_ALIGNMENT = 16
"""The only pointer alignment, in bytes, that Triton can be told about."""


@dataclass(frozen=True)
class Access:
    """A tile's `axis` with unit stride (-1 for none), and the elements along it that move as one."""

    axis: int = -1
    width: int = 1

    def constants(self, prefix: str) -> dict[str, Any]:
        return {f"{prefix}_AXIS": self.axis, f"{prefix}_WIDTH": self.width}


STRIDED = Access()


def full_width(tensor: torch.Tensor) -> int:
    return max(VECTOR_BYTES // tensor.element_size(), 1)


def strides_of(tensor: torch.Tensor) -> tuple[int, ...]:
    """The strides, with 0 for axes of one element, whose strides are arbitrary."""
    return tuple(step if size > 1 else 0 for size, step in zip(tensor.shape, tensor.stride(), strict=True))


def vector_width(tensor: torch.Tensor, axis: int, runs: Iterable[int] = ()) -> int:
    """The widest aligned vector along `axis` that also divides `runs`; 0 if its stride is not 1."""
    strides = list(strides_of(tensor))
    if strides.pop(axis) != 1:
        return 0
    if tensor.data_ptr() % POINTER_ALIGNMENT:
        return 1
    return math.gcd(full_width(tensor), tensor.shape[axis], *strides, *runs)


def tile_access(tensor: torch.Tensor) -> Access:
    """The best access to tiles of the last two axes."""
    rows, columns = vector_width(tensor, -2), vector_width(tensor, -1)
    if rows > columns:
        return Access(0, rows)
    return Access(1, columns) if columns else STRIDED


def needs_64_bits(*tensors: torch.Tensor) -> bool:
    """Whether some element lies 2**31 bytes or more past its tensor's first."""
    return any(
        sum((size - 1) * step for size, step in zip(t.shape, t.stride(), strict=True)) * t.element_size()
        >= INT32_LIMIT
        for t in tensors
    )


@triton.jit
def multiple(value: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """Round down to a multiple of WIDTH, which also proves the divisibility to the compiler."""
    return value // WIDTH * WIDTH


@triton.jit
def known_stride(stride: tl.tensor, WIDTH: tl.constexpr, WIDE: tl.constexpr) -> tl.tensor:
    """A stride that is a multiple of WIDTH, in the integer type that offsets are computed in."""
    if not WIDE:
        stride = stride.to(tl.int32)
    return multiple(stride, WIDTH)


@triton.jit
def tile_strides(
    row: tl.tensor, column: tl.tensor, AXIS: tl.constexpr, WIDTH: tl.constexpr, WIDE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """A tile's two strides, with what its `Access` says about them made visible."""
    row = known_stride(row, WIDTH, WIDE)
    column = known_stride(column, WIDTH, WIDE)
    if AXIS == 0:
        row = tl.full((), 1, row.dtype)
    if AXIS == 1:
        column = tl.full((), 1, column.dtype)
    return row, column


@triton.jit
def tile_mask(
    rows: tl.tensor,
    columns: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    AXIS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """The part of a tile inside a height x width matrix; it never splits a vector."""
    if AXIS == 0:
        height = multiple(height, WIDTH)
    if AXIS == 1:
        width = multiple(width, WIDTH)
    return (rows[:, None] < height) & (columns[None, :] < width)
