"""The scatter-add's entry points."""

import math

import torch

from gfxkernels.atomic.configs import Config, default_config, holds_atomic_add, pointwise_configs
from gfxkernels.atomic.kernels import PROLOGUES, scatter
from gfxkernels.atomic.windows import MAX_ELEMENTS, Window, copies_for, windows
from gfxkernels.checks import require_config, require_one_float_dtype, require_shape, require_writable
from gfxkernels.device import device_of
from gfxkernels.permute import permute_copy
from gfxkernels.tables import tuned


def scatter_add(
    out: torch.Tensor,
    index: torch.Tensor,
    src: torch.Tensor,
    *,
    prologue: str | None = None,
    config: Config | None = None,
) -> str:
    """`out.index_add_(0, index, prologue(src))`, summed in fp32. Indices outside `out` are skipped.

    Returns the path and configuration that ran.
    """
    _check(out, index, src)
    if prologue not in PROLOGUES:
        raise ValueError(f"prologue is {prologue!r}; pass one of {PROLOGUES}")
    config = config or choose(out, index, src)
    require_config(config, Config)
    if out.numel() == 0 or src.numel() == 0:
        return "empty"
    device = device_of(out, index, src)
    bins, values = _as_matrix(out), _as_matrix(src)
    copies = copies_for(bins, values)
    for window in windows(bins, values, copies, device):
        window.add(index, values, prologue, config)
    if bins.data_ptr() != out.data_ptr():
        permute_copy(out, bins.view(out.shape))
    return f"{f'fp32x{copies}' if window.folds else 'direct'}-{config}"


def candidates(out: torch.Tensor, index: torch.Tensor, src: torch.Tensor) -> list[Config]:
    """Every configuration that could be chosen for these arguments on the current device."""
    _check(out, index, src)
    device = device_of(out, index, src)
    if not device.is_hip:
        return pointwise_configs(device, atomic_add=False)
    one = src.new_empty((1, 1))
    arguments = Window.over(one, 0, 1, device).arguments(index[:1], one, None, default_config(device))
    return pointwise_configs(device, atomic_add=holds_atomic_add(scatter.build(**arguments)))


def choose(out: torch.Tensor, index: torch.Tensor, src: torch.Tensor) -> Config:
    """The tuning table's configuration, or else the default."""
    _check(out, index, src)
    device = device_of(out, index, src)
    options = pointwise_configs(device, atomic_add=True)
    return tuned(device, options, "atomic", out, index, src) or default_config(device)


def _check(out: torch.Tensor, index: torch.Tensor, src: torch.Tensor) -> None:
    require_one_float_dtype(out=out, src=src)
    require_writable("out", out)
    if out.dim() == 0:
        raise ValueError("out has no axis to scatter along; pass out.view(1)")
    if index.dim() != 1 or index.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"index is {index.dtype} of shape {tuple(index.shape)}; pass 1-D int32 or int64")
    require_shape("src", src, (len(index), *out.shape[1:]))
    if math.prod(out.shape[1:]) > MAX_ELEMENTS:
        raise ValueError(f"a row of out has over {MAX_ELEMENTS} elements; scatter it in slices")


def _as_matrix(tensor: torch.Tensor) -> torch.Tensor:
    """A view with the trailing axes as one, or a copy where their strides allow no such view."""
    try:
        return tensor.detach().view(len(tensor), -1)
    except RuntimeError:
        copy = tensor.new_empty(tensor.shape)
        permute_copy(copy, tensor)
        return copy.view(len(tensor), -1)
