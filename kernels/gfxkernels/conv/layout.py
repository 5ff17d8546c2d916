"""Which operands of a convolution move in vectors, and channels-last copies of those that cannot."""

from dataclasses import dataclass, replace

import torch

from gfxkernels.access import full_width, needs_64_bits, vector_width
from gfxkernels.conv.problem import Convolution
from gfxkernels.launch import cdiv
from gfxkernels.permute import permute_copy


@dataclass(frozen=True)
class Widths:
    """Channels that move as one; 1 assumes nothing about strides."""

    out: int
    x: int
    w: int
    wide: bool


GENERAL = Widths(1, 1, 1, wide=True)


def widths(problem: Convolution, merge: int) -> Widths:
    """The accesses of tiles that cover `merge` groups."""
    out = max(vector_width(problem.out, 1, [merge * problem.group_out]), 1)
    x = max(vector_width(problem.x, 1, [merge * problem.group_in]), 1)
    w = max(vector_width(problem.w, 1), 1)
    wide = needs_64_bits(problem.out, problem.x, problem.w)
    if not problem.device.few_builds:
        return Widths(out, x, w, wide)
    if wide or min(out, x) < full_width(problem.x):
        return GENERAL
    if merge > 1:
        return Widths(out, x, 1, wide)
    return Widths(out, x, w, wide) if w == x else GENERAL


def staged(problem: Convolution) -> Convolution:
    """The same convolution on channels-last copies of the operands that have no contiguous channels.

    An ungrouped one also gets zero channels up to a whole vector. The caller copies `out` back.
    """
    channels = padded_channels(problem)
    extra = channels - problem.group_in
    out, x, w = problem.out, problem.x, problem.w
    return replace(
        problem,
        out=out if has_vector_channels(out) else _channels_last(out, 0),
        x=x if has_vector_channels(x) and not extra else _filled(x, extra),
        w=w if has_vector_channels(w) and not extra else _filled(w, extra),
    )


def padded_channels(problem: Convolution) -> int:
    if problem.groups > 1:
        return problem.group_in
    width = full_width(problem.x)
    if problem.group_in <= width // 2 and not problem.device.few_builds:
        width //= 2
    return cdiv(problem.group_in, width) * width


def has_vector_channels(tensor: torch.Tensor) -> bool:
    """Whether a channels-last copy would allow no wider access than `tensor` does."""
    channels = tensor.shape[1]
    return channels == 1 or vector_width(tensor, 1) == min(channels & -channels, full_width(tensor))


def _channels_last(like: torch.Tensor, extra: int) -> torch.Tensor:
    batch, channels, *image = like.shape
    allocate = like.new_zeros if extra else like.new_empty
    return allocate((batch, *image, channels + extra)).movedim(-1, 1)


def _filled(tensor: torch.Tensor, extra: int) -> torch.Tensor:
    copy = _channels_last(tensor, extra)
    permute_copy(copy[:, : tensor.shape[1]], tensor)
    return copy
