"""Hypothesis strategies for `gfxgate run --fuzz`: further cases, small enough to emulate."""

from math import prod
from typing import Any

from hypothesis import assume
from hypothesis import strategies as st

from gfxgate import Case, Layout
from gfxsuites.cases import DTYPES
from gfxsuites.cases.atomic import scatter
from gfxsuites.cases.conv import layer, output_shape
from gfxsuites.cases.gemm import product
from gfxsuites.cases.permute import copy

_DTYPES = st.sampled_from(DTYPES)
_EDGES = [edge + step for edge in (8, 16, 32, 64, 128, 1024) for step in (-1, 0, 1)]


def _sizes(most: int) -> st.SearchStrategy[int]:
    """Any size, and often one at the edge of a tile."""
    return st.integers(1, most) | st.sampled_from([1, *(size for size in _EDGES if size <= most)])


@st.composite
def _layouts(draw: st.DrawFn, rank: int) -> Layout:
    return Layout(
        order=tuple(draw(st.permutations(range(rank)))),
        pad=draw(st.sampled_from((0, 0, 1, 8))),
        step=draw(st.sampled_from((1, 1, 1, 2))),
        offset=draw(st.sampled_from((0, 0, 1, 4))),
    )


@st.composite
def permute_cases(draw: st.DrawFn) -> Case:
    rank = draw(st.integers(1, 5))
    shape = tuple(draw(_sizes((5000, 140, 70, 17, 9)[rank - 1])) for _ in range(rank))
    assume(prod(shape) <= 50_000)
    to = draw(st.none() | _DTYPES)
    return copy("drawn", draw(_DTYPES), shape, draw(_layouts(rank)), draw(_layouts(rank)), to)


@st.composite
def gemm_cases(draw: st.DrawFn) -> Case:
    batch = draw(st.lists(st.integers(1, 4), max_size=1))
    sizes = (*batch, draw(_sizes(140)), draw(_sizes(140)), draw(_sizes(300)))
    return product("drawn", draw(_DTYPES), sizes, *(draw(_layouts(2 + len(batch))) for _ in range(3)))


@st.composite
def atomic_cases(draw: st.DrawFn) -> Case:
    row = tuple(draw(st.lists(_sizes(40), max_size=1)))
    return scatter(
        "drawn",
        draw(_DTYPES),
        draw(_sizes(300 if row else 3000)),
        draw(_sizes(300)),
        row,
        draw(st.sampled_from(("uniform", "skewed", "runs"))),
        values="exact",
        index_dtype=draw(st.sampled_from(("int32", "int64"))),
        out=draw(_layouts(1 + len(row))),
        src=draw(_layouts(1 + len(row))),
        index=draw(_layouts(1)),
    )


@st.composite
def conv_cases(draw: st.DrawFn) -> Case:
    rank = draw(st.integers(2, 3))

    def per_axis(least: int, most: int) -> tuple[int, ...]:
        return tuple(draw(st.integers(least, most)) for _ in range(rank))

    layouts = st.just("channels-last") | _layouts(rank + 2)
    tensors: dict[str, Any] = {tensor: draw(layouts) for tensor in ("x", "w", "out")}
    case = layer(
        "drawn",
        draw(_DTYPES),
        draw(st.integers(1, 3)),
        draw(_sizes(33)),
        draw(_sizes(40)),
        per_axis(1, 12 if rank == 2 else 6),
        per_axis(1, 3),
        stride=per_axis(1, 3),
        padding=per_axis(0, 2),
        dilation=per_axis(1, 2),
        groups=draw(st.integers(1, 3)),
        **tensors,
    )
    assume(min(output_shape(case)) > 0)
    return case
