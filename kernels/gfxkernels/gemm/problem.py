"""A checked matrix product, as batches, with how its operands can be accessed."""

from dataclasses import dataclass
from typing import Self

import torch

from gfxkernels.access import STRIDED, Access, full_width, needs_64_bits, strides_of, tile_access
from gfxkernels.checks import require_one_float_dtype, require_shape, require_writable
from gfxkernels.device import Device, device_of
from gfxkernels.launch import INT32_LIMIT
from gfxkernels.tiles import Load, Loads

_MAX_EXTENT = INT32_LIMIT - 2**16
_TALL_TILE = 64
_BOUNDARIES = (32, 64, 128)


@dataclass(frozen=True)
class Shape:
    """All that the choice of a tile and a plan depends on."""

    device: Device
    batch: int
    m: int
    n: int
    k: int
    loads: Loads
    general: bool


@dataclass(frozen=True)
class Product:
    device: Device
    out: torch.Tensor
    a: torch.Tensor
    b: torch.Tensor
    accesses: tuple[Access, Access, Access]
    """Of out, a and b."""
    wide: bool

    @classmethod
    def of(cls, out: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> Self:
        out, a, b = _as_batches(out, a, b)
        device = device_of(out, a, b)
        if _better_transposed(out, device):
            out, a, b = out.mT, b.mT, a.mT
        accesses = (tile_access(out), tile_access(a), tile_access(b))
        wide = needs_64_bits(out, a, b)
        if device.few_builds and (wide or any(access.width < full_width(a) for access in accesses)):
            accesses, wide = (STRIDED, STRIDED, STRIDED), True
        return cls(device, out, a, b, accesses, wide)

    @property
    def shape(self) -> Shape:
        loads = Loads(self.a.element_size(), _load(self.a, self.accesses[1]), _load(self.b, self.accesses[2]))
        batch, m, n = self.out.shape
        return Shape(self.device, batch, m, n, self.a.shape[2], loads, self.general)

    @property
    def general(self) -> bool:
        """Whether it takes the build that assumes nothing."""
        return self.device.few_builds and self.wide

    @property
    def fits_copy_engine(self) -> bool:
        """Whether tensor descriptors can describe both inputs: single, aligned, with disjoint rows."""
        (batch, m, k), n = self.a.shape, self.b.shape[2]
        aligned = all(access.width == full_width(self.a) for access in self.accesses[1:])
        disjoint = all(_rows_are_disjoint(operand) for operand in (self.a, self.b))
        return self.device.is_hopper and batch == 1 and min(m, n, k) > 1 and aligned and disjoint


def _rows_are_disjoint(operand: torch.Tensor) -> bool:
    (step, length), (pitch, _) = sorted(zip(operand.stride()[1:], operand.shape[1:], strict=True))
    return step == 1 and pitch >= length


def _load(operand: torch.Tensor, access: Access) -> Load:
    pitch = max(strides_of(operand)[1:]) * operand.element_size()
    return Load(access.width * operand.element_size(), sum(pitch % size > 0 for size in _BOUNDARIES))


def _better_transposed(out: torch.Tensor, device: Device) -> bool:
    """Computing the transposed product halves the number of layouts or thin tiles to build."""
    if device.few_builds:
        return tile_access(out).axis == 0
    _, m, n = out.shape
    return m < min(n, _TALL_TILE)


def _as_batches(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> tuple[torch.Tensor, ...]:
    require_one_float_dtype(out=out, a=a, b=b)
    require_writable("out", out)
    shapes = f"a has shape {tuple(a.shape)} and b {tuple(b.shape)}"
    if not {a.dim(), b.dim()} <= {2, 3}:
        raise ValueError(f"{shapes}; pass matrices, or batches of them with one leading axis")
    batches = {tensor.shape[0] for tensor in (a, b) if tensor.dim() == 3}
    if a.shape[-1] != b.shape[-2] or len(batches - {1}) > 1:
        raise ValueError(f"{shapes}; pass (M, K) and (K, N), with equal or broadcast batch sizes")
    if max(*a.shape, *b.shape) > _MAX_EXTENT:
        raise ValueError(f"{shapes}; split the product so that no axis exceeds {_MAX_EXTENT}")
    batch = min(batches - {1}, default=1)
    require_shape("out", out, (*([batch] if batches else []), a.shape[-2], b.shape[-1]))
    return tuple(tensor.detach().expand(batch, -1, -1) for tensor in (out, a, b))
