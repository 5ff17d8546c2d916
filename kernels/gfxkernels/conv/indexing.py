"""What the convolution kernels share. Tuples hold the axes in the order depth, height, width."""

import triton
import triton.language as tl

from gfxkernels.access import known_stride
from gfxkernels.launch import divide

REPAIR_ROWS = tl.constexpr(8)


@triton.jit
def unravel(position: tl.tensor, sizes: tl.tuple, inverses: tl.tuple, RANK: tl.constexpr) -> tl.tuple:
    """Split off the last RANK of three axes: (what is left, depth, height, width)."""
    d, h, w = 0, 0, 0
    if RANK > 0:
        position, w = divide(position, sizes[2], inverses[2])
        position, h = divide(position, sizes[1], inverses[1])
    if RANK > 2:
        position, d = divide(position, sizes[0], inverses[0])
    return position, d, h, w


@triton.jit
def offset(at: tl.tuple, strides: tl.tuple, WIDTH: tl.constexpr, WIDE: tl.constexpr) -> tl.tensor:
    """The offset of (outermost, depth, height, width) coordinates."""
    return (
        at[0] * known_stride(strides[0], WIDTH, WIDE)
        + at[1] * known_stride(strides[1], WIDTH, WIDE)
        + at[2] * known_stride(strides[2], WIDTH, WIDE)
        + at[3] * known_stride(strides[3], WIDTH, WIDE)
    )


@triton.jit
def channel_offset(
    channel: tl.tensor, stride: tl.tensor, WIDTH: tl.constexpr, WIDE: tl.constexpr
) -> tl.tensor:
    return channel if WIDTH > 1 else channel * known_stride(stride, 1, WIDE)


@triton.jit
def corner_of(pixel: tl.tuple, stride: tl.tuple, padding: tl.tuple) -> tl.tuple:
    """Where in the input an output pixel's window begins."""
    n, d, h, w = pixel
    return n, d * stride[0] - padding[0], h * stride[1] - padding[1], w * stride[2] - padding[2]


@triton.jit
def below(index: tl.tensor, size: tl.tensor) -> tl.tensor:
    """0 <= index < size, in one unsigned comparison."""
    return index.to(tl.uint32) < size.to(tl.uint32)


@triton.jit
def in_image(corner: tl.tuple, shift: tl.tuple, sizes: tl.tuple, RANK: tl.constexpr) -> tl.tensor:
    """Whether a tap is not in the padding."""
    inside = below(corner[2] + shift[2], sizes[1])
    inside &= below(corner[3] + shift[3], sizes[2])
    if RANK > 2:
        inside &= below(corner[1] + shift[1], sizes[0])
    return inside


@triton.jit
def sum_own_channels(
    x: tl.tensor, x_strides: tl.tuple, x_c: tl.tensor, image: tl.tuple, corner: tl.tuple, wanted: tl.tensor,
    w: tl.tensor, w_strides: tl.tuple, w_c: tl.tensor, filters: tl.tensor, real: tl.tensor,
    first_channels: tl.tensor, group_in: tl.tensor, window: tl.tuple, gap: tl.tuple,
    RANK: tl.constexpr, WIDE: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """A few pixels of merged groups, slowly, each filter on its own channels.

    A zero of a block-diagonal filter may meet another group's NaN or infinity. Such a leak is always a NaN,
    so only results that hold one are done again by this.
    """
    total = tl.zeros(wanted.shape, tl.float32)
    for term in tl.range(window[0] * window[1] * window[2] * group_in, num_stages=1):
        tap, channel = term // group_in, term % group_in
        t, r, s = tap // (window[1] * window[2]), tap // window[2] % window[1], tap % window[2]
        shift = (0, t * gap[0], r * gap[1], s * gap[2])
        x_at = offset(corner, x_strides, 1, WIDE) + offset(shift, x_strides, 1, WIDE)
        x_at += channel_offset(first_channels + channel, x_c, 1, WIDE)
        value = tl.load(x + x_at, mask=wanted & in_image(corner, shift, image, RANK), other=0.0)
        w_at = offset((filters, t, r, s), w_strides, 1, WIDE) + channel_offset(channel, w_c, 1, WIDE)
        total += value.to(tl.float32) * tl.load(w + w_at, mask=real).to(tl.float32)
    return total
