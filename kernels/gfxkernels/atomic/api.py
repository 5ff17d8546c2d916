"""The scatter-add's entry points."""

import math
from typing import Any

import torch

from gfxkernels.access import POINTER_ALIGNMENT, full_width, needs_64_bits, strides_of, vector_width
from gfxkernels.atomic.configs import Config, default_config, holds_atomic_add, pointwise_configs
from gfxkernels.atomic.kernels import PROLOGUES, fold, scatter
from gfxkernels.checks import require_config, require_one_float_dtype, require_shape, require_writable
from gfxkernels.device import Device, device_of
from gfxkernels.launch import INT32_LIMIT, cdiv, named, reciprocal
from gfxkernels.permute import permute_copy
from gfxkernels.tables import tuned

_MAX_ELEMENTS = INT32_LIMIT // 2
_LANE_ELEMENTS = 4
_MAX_PASSES = 8
_COPIED_SUMS = 2**19
_MAX_COPIES = 4096
_ADDS_A_SUM = 16
"""The fewest adds, on average, for which zeroing and folding one more sum pays."""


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
    copies, window = _copies(bins, values), _window(bins, values, device)
    direct = copies == 1 and out.dtype == torch.float32
    rows = _MAX_ELEMENTS // bins.shape[1]
    for lowest in range(0, len(bins), window):
        part = bins[lowest : lowest + window]
        sums = part[None] if direct else part.new_zeros((copies, *part.shape), dtype=torch.float32)
        for some, their_values in zip(index.split(rows), values.split(rows), strict=True):
            arguments = _scatter_arguments(sums, lowest, some, their_values, prologue, config, device)
            scatter.launch(cdiv(their_values.numel(), config.block), **arguments)
        if not direct:
            _fold(part, sums)
    if bins.data_ptr() != out.data_ptr():
        permute_copy(out, bins.view(out.shape))
    return f"{'direct' if direct else f'fp32x{copies}'}-{config}"


def candidates(out: torch.Tensor, index: torch.Tensor, src: torch.Tensor) -> list[Config]:
    """Every configuration that could be chosen for these arguments on the current device."""
    _check(out, index, src)
    device = device_of(out, index, src)
    if not device.is_hip:
        return pointwise_configs(device, atomic_add=False)
    values = src.new_empty((1, 1))
    arguments = _scatter_arguments(
        values.float()[None], 0, index[:1], values, None, default_config(device), device
    )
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
    if math.prod(out.shape[1:]) > _MAX_ELEMENTS:
        raise ValueError(f"a row of out has over {_MAX_ELEMENTS} elements; scatter it in slices")


def _as_matrix(tensor: torch.Tensor) -> torch.Tensor:
    """A view with the trailing axes as one, or a copy where their strides allow no such view."""
    try:
        return tensor.detach().view(len(tensor), -1)
    except RuntimeError:
        copy = tensor.new_empty(tensor.shape)
        permute_copy(copy, tensor)
        return copy.view(len(tensor), -1)


def _window(bins: torch.Tensor, values: torch.Tensor, device: Device) -> int:
    """Bins to fill in one pass over the values.

    An atomic that misses L2 costs several times as much as reading its operands again, so a few passes over
    windows that stay in L2 beat one pass over all bins.
    """
    most = _MAX_ELEMENTS // bins.shape[1]
    if not device.cache_bytes or bins.shape[1] > 1 or 4 * len(values) < len(bins):
        return most
    passes = cdiv(len(bins) * torch.float32.itemsize, device.cache_bytes // 2)
    return cdiv(len(bins), passes) if passes <= _MAX_PASSES else most


def _copies(bins: torch.Tensor, values: torch.Tensor) -> int:
    """How many fp32 copies of the bins to spread contended adds over: a power of two."""
    affordable = min(_COPIED_SUMS // bins.numel(), len(values) // (_ADDS_A_SUM * len(bins)), _MAX_COPIES)
    return 1 << (affordable.bit_length() - 1) if affordable >= 4 else 1


def _scatter_arguments(
    sums: torch.Tensor,
    lowest: int,
    index: torch.Tensor,
    src: torch.Tensor,
    prologue: str | None,
    config: Config,
    device: Device,
) -> dict[str, Any]:
    columns = src.shape[1]
    wide = needs_64_bits(sums, index, src)
    flat = columns == 1 and min(vector_width(src, 0), vector_width(index, 0)) > 0
    width = vector_width(src, 0) if flat else min(vector_width(src, 1), vector_width(sums, 2))
    width = max(min(width, full_width(sums)), 1)
    misaligned = any(tensor.data_ptr() % POINTER_ALIGNMENT for tensor in (sums, index))
    general = device.few_builds and (wide or misaligned or width < full_width(sums))
    if general:
        flat, width, wide = False, 1, True
    threads = config.warps * device.wave_size
    return {
        "general": general,
        "sums": sums,
        "index": index,
        "src": src,
        "count": src.numel(),
        "block": config.block,
        "columns": columns,
        "by_columns": reciprocal(columns),
        "bins": sums.shape[1],
        "copies": len(sums),
        "lowest": lowest,
        "prologue": PROLOGUES.index(prologue),
        **named("sums", "prc", strides_of(sums)),
        **named("index", "r", strides_of(index)),
        **named("src", "rc", strides_of(src)),
        "CHUNK": min(config.block, threads * _LANE_ELEMENTS),
        "WIDTH": width,
        "FLAT": flat,
        "WIDE": wide,
        "num_warps": config.warps,
        "num_stages": config.stages,
        **({"waves_per_eu": config.waves_per_eu} if device.is_hip else {}),
    }


def _fold(out: torch.Tensor, sums: torch.Tensor) -> None:
    parts, block = (1, 1024) if len(sums) == 1 else (128, 8)
    fold.launch(
        cdiv(out.numel(), block),
        general=True,
        out=out,
        sums=sums,
        count=out.numel(),
        columns=out.shape[1],
        by_columns=reciprocal(out.shape[1]),
        copies=len(sums),
        **named("out", "rc", strides_of(out)),
        sums_p=sums.stride(0),
        BLOCK=block,
        PARTS=parts,
    )
