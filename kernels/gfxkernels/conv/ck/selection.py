"""Immediate mode: an instance from the shape alone, with no search and no build."""

from collections.abc import Sequence

from gfxkernels.conv.ck.lists import Instance
from gfxkernels.conv.ck.shapes import Shape
from gfxkernels.conv.selection import CK_INDEX, index_override, miopen_override
from gfxkernels.launch import cdiv

# Instructions of one lane, fitted to the emulator's counts for three fp16 instances on gfx942.
_PER_LOAD = 19
_PER_STORE = 12
_PER_STEP = 30
_PER_TILE = 430
_MULTIPLIES_PER_INSTRUCTION = 64


def select(valid: Sequence[Instance], shape: Shape) -> Instance:
    """The instance that the environment names, else the one with the least estimated work."""
    index = index_override(CK_INDEX, len(valid))
    if index is None and len(shape.image) == 3:
        index = miopen_override(len(valid))
    if index is not None:
        return valid[index]
    return min(valid, key=lambda instance: estimated_work(instance, shape))


def estimated_work(instance: Instance, shape: Shape) -> float:
    """Lane instructions for one group. Large tiles reuse what they load, but overhang more."""
    rows, columns, depth = instance.tile
    x_vector, w_vector, out_vector = instance.vectors
    tiles_down, tiles_across, steps = map(cdiv, shape.gemm, instance.tile)
    loads = depth * (rows / x_vector + columns / w_vector)
    step = (
        _PER_LOAD * loads
        + rows * columns * depth / _MULTIPLIES_PER_INSTRUCTION
        + _PER_STEP * instance.threads
    )
    ends = _PER_STORE * rows * columns / out_vector + _PER_TILE * instance.threads
    return tiles_down * tiles_across * (steps * step + ends)
