"""A convolution as CK wants it: channels per group, dense channels-last tensors, 32-bit offsets."""

import math
from dataclasses import dataclass, replace
from typing import Self

from gfxkernels.conv.problem import Convolution

# CK reaches a tensor through one buffer descriptor, and masks a store by adding 2^31 to its byte offset.
MAX_BYTES = 2**31 - 1
_MAX_GROUPS = 65535  # They lie along the grid's second axis.

Descriptor = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Shape:
    """`channels` and `filters` are per group. `batch` is that of one launch."""

    groups: int
    batch: int
    channels: int
    filters: int
    image: tuple[int, ...]
    taps: tuple[int, ...]
    result: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    @classmethod
    def of(cls, problem: Convolution, rank: int) -> Self:
        """Declines what CK would take without complaint and get wrong. A large batch is cut short."""
        if not (problem.out.numel() and problem.x.numel()):
            raise NotImplementedError("CK does not take empty tensors")
        image_bytes = max(problem.x[0].nbytes, problem.out[0].nbytes)
        if max(image_bytes, problem.w.nbytes) > MAX_BYTES:
            raise NotImplementedError("CK's offsets have 32 bits: an image or the weights reach 2 GiB")
        padded = (size + 2 * pad for size, pad in zip(problem.x.shape[2:], problem.padding, strict=True))
        if max(*padded, *problem.stride, *problem.dilation) > MAX_BYTES or problem.groups > _MAX_GROUPS:
            raise NotImplementedError("the stride, padding, dilation or group count is too large for CK")
        return cls(
            groups=problem.groups,
            batch=min(len(problem.x), MAX_BYTES // image_bytes),
            channels=problem.group_in,
            filters=problem.group_out,
            image=tuple(problem.x.shape[-rank:]),
            taps=tuple(problem.w.shape[-rank:]),
            result=tuple(problem.out.shape[-rank:]),
            stride=problem.stride[-rank:],
            padding=problem.padding[-rank:],
            dilation=problem.dilation[-rank:],
        )

    @property
    def gemm(self) -> tuple[int, int, int]:
        """M, N and K of one group's implicit GEMM."""
        return self.batch * math.prod(self.result), self.filters, self.channels * math.prod(self.taps)

    def with_batch(self, batch: int) -> Self:
        return replace(self, batch=batch)

    def descriptors(self) -> dict[str, Descriptor]:
        """Lengths and strides in CK's order. They come from the shape: PyTorch's stride for an axis of
        length 1 is arbitrary, and CK would use it."""
        per_filter, *tap_strides = _dense_strides(self.taps, self.channels)
        w_strides = (self.filters * per_filter, per_filter, 1, *tap_strides)
        return {
            "x": self._activation(self.channels, self.image),
            "w": ((self.groups, self.filters, self.channels, *self.taps), w_strides),
            "out": self._activation(self.filters, self.result),
        }

    def _activation(self, channels: int, image: tuple[int, ...]) -> Descriptor:
        per_image, *spatial = _dense_strides(image, self.groups * channels)
        return (self.groups, self.batch, channels, *image), (channels, per_image, 1, *spatial)


def _dense_strides(spatial: tuple[int, ...], channels: int) -> list[int]:
    """The stride of the axis before the spatial ones, then theirs."""
    return [channels * math.prod(spatial[axis:]) for axis in range(len(spatial) + 1)]
