"""The arguments of the two convolution kernels."""

from typing import Any

import torch

from gfxkernels.access import strides_of
from gfxkernels.conv.configs import Config
from gfxkernels.conv.kernels import implicit_gemm
from gfxkernels.conv.layout import GENERAL, widths
from gfxkernels.conv.problem import Convolution
from gfxkernels.conv.sliding import slide_window
from gfxkernels.conv.strips import can_slide, strip_height, strip_tiles
from gfxkernels.launch import cdiv, named, reciprocal


def launch_implicit_gemm(problem: Convolution, bias: torch.Tensor | None, config: Config) -> None:
    out, x, w, few_builds = problem.out, problem.x, problem.w, problem.device.few_builds
    merge = config.merge(problem)
    access = widths(problem, merge)
    rank = 2 if problem.is_flat and not few_builds else 3
    implicit_gemm.launch(
        config.tiles(problem),
        general=few_builds and access == GENERAL,
        **_shared_arguments(problem, bias, config),
        pixels=problem.pixels,
        taps=problem.taps,
        **_divisors(
            bundle_in=merge * problem.group_in,
            across=cdiv(merge * problem.group_out, config.n),
            **named("size", "dhw", out.shape[2:]),
            **named("taps", "dhw", w.shape[2:]),
        ),
        **named("in", "dhw", x.shape[2:]),
        **named("stride", "dhw", problem.stride),
        **named("pad", "dhw", problem.padding),
        **named("gap", "dhw", problem.dilation),
        **named("out", "ncdhw", strides_of(out)),
        **named("x", "ncdhw", strides_of(x)),
        **named("w", "kcdhw", strides_of(w)),
        BLOCK_K=config.k,
        OUT_WIDTH=access.out,
        X_WIDTH=access.x,
        W_WIDTH=access.w,
        WIDE=access.wide,
        RANK=rank,
        TAP_RANK=rank if few_builds or problem.taps > 1 else 0,
        PADDED=few_builds or any(problem.padding),
        ONE_TAP=not few_builds and merge * problem.group_in % config.k == 0,
        RAGGED=few_builds or merge > 1 or problem.group_out % config.n > 0,
    )


def launch_sliding(problem: Convolution, bias: torch.Tensor | None, config: Config) -> None:
    merge = config.merge(problem)
    if not can_slide(problem, config, merge):
        raise ValueError(f"{config} cannot compute this convolution; pass one of candidates(...)")
    out, x, w = (tensor.squeeze(2) for tensor in (problem.out, problem.x, problem.w))
    access = widths(problem, merge)
    batch, _, height, width = out.shape
    strip_h = strip_height(problem, config, merge)
    strips = cdiv(height, strip_h)
    out_n, _, out_h, out_w = strides_of(out)
    slide_window.launch(
        strip_tiles(problem, config, merge, strip_h),
        general=False,
        **_shared_arguments(problem, bias, config),
        bundle_in=merge * problem.group_in,
        lines=batch * strips * width,
        strip_h=strip_h,
        size_h=height,
        **_divisors(strips=strips, size_w=width),
        **named("in", "hw", x.shape[2:]),
        stride_w=problem.stride[2],
        **named("pad", "hw", problem.padding[1:]),
        gap_w=problem.dilation[2],
        **named("out", "nhw", (out_n, out_h, out_w)),
        **named("x", "nchw", strides_of(x)),
        **named("w", "kchw", strides_of(w)),
        STRIDE_H=problem.stride[1],
        WIDTH=min(access.out, access.x),
        W_WIDTH=access.w,
    )


def _shared_arguments(problem: Convolution, bias: torch.Tensor | None, config: Config) -> dict[str, Any]:
    merge = config.merge(problem)
    return {
        "out": problem.out,
        "x": problem.x,
        "w": problem.w,
        "bias": problem.out if bias is None else bias,
        "has_bias": int(bias is not None),
        "bias_k": 0 if bias is None else bias.stride(0),
        "in_channels": problem.x.shape[1],
        "out_channels": problem.out.shape[1],
        "group_in": problem.group_in,
        "bundle_out": merge * problem.group_out,
        **_divisors(group_out=problem.group_out, bundles=cdiv(problem.groups, merge)),
        "BLOCK_M": config.m,
        "BLOCK_N": config.n,
        "MERGED": merge > 1,
        "BIAS": problem.device.few_builds or bias is not None,
        "num_warps": config.warps,
        "num_stages": config.stages,
    }


def _divisors(**values: int) -> dict[str, int]:
    """Each with the `by_` argument that `divide` needs."""
    return values | {f"by_{name}": reciprocal(max(value, 1)) for name, value in values.items()}
