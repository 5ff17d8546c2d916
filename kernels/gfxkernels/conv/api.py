"""The convolution's entry points."""

import torch

from gfxkernels.access import strides_of
from gfxkernels.checks import require_config, require_one_float_dtype, require_shape
from gfxkernels.conv.configs import Config, configs
from gfxkernels.conv.heuristic import pick
from gfxkernels.conv.kernels import implicit_gemm
from gfxkernels.conv.layout import GENERAL, staged, widths
from gfxkernels.conv.problem import Convolution, PerAxis
from gfxkernels.conv.selection import TRITON_INDEX, index_override
from gfxkernels.device import device_of
from gfxkernels.launch import cdiv, named, reciprocal
from gfxkernels.permute import permute_copy
from gfxkernels.tables import tuned


def conv(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
    *,
    bias: torch.Tensor | None = None,
    config: Config | None = None,
) -> str:
    """`out[...] = conv2d(...)` or `conv3d(...)`, in any layout. Returns the configuration that ran."""
    problem = Convolution.of(out, x, w, stride, padding, dilation, groups)
    if bias is not None:
        require_one_float_dtype(out=out, bias=bias)
        require_shape("bias", bias, (len(w),))
        device_of(out, bias)
    if out.numel() == 0:
        return "empty"
    config = config or choose(out, x, w, stride, padding, dilation, groups)
    require_config(config, Config)
    actual = staged(problem) if config.staged else problem
    _launch(actual, bias, config)
    if actual.out is not problem.out:
        permute_copy(problem.out, actual.out)
    return f"igemm-{config}"


def candidates(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> list[Config]:
    """Every valid configuration on the current device, in the order that GFXGATE_CONV_INDEX counts."""
    return configs(Convolution.of(out, x, w, stride, padding, dilation, groups))


def choose(
    out: torch.Tensor,
    x: torch.Tensor,
    w: torch.Tensor,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> Config:
    """The candidate that GFXGATE_CONV_INDEX names, or else the tuning table's, or else the immediate pick."""
    arguments = (out, x, w, stride, padding, dilation, groups)
    problem = Convolution.of(*arguments)
    options = configs(problem)
    index = index_override(TRITON_INDEX, len(options))
    if index is not None:
        return options[index]
    return tuned(problem.device, options, "conv", *arguments) or pick(problem, options)


def _launch(problem: Convolution, bias: torch.Tensor | None, config: Config) -> None:
    out, x, w, few_builds = problem.out, problem.x, problem.w, problem.device.few_builds
    merge = config.merge(problem)
    access = widths(problem, merge)
    bundles, across = cdiv(problem.groups, merge), cdiv(merge * problem.group_out, config.n)
    divisors = {
        "group_out": problem.group_out,
        "bundle_in": merge * problem.group_in,
        "bundles": bundles,
        "across": across,
        **named("size", "dhw", out.shape[2:]),
        **named("taps", "dhw", w.shape[2:]),
    }
    flat = x.shape[2] == 1 and problem.padding[0] == 0
    rank = 2 if flat and not few_builds else 3
    implicit_gemm.launch(
        config.tiles(problem),
        general=few_builds and access == GENERAL,
        out=out,
        x=x,
        w=w,
        bias=out if bias is None else bias,
        has_bias=int(bias is not None),
        bias_k=0 if bias is None else bias.stride(0),
        pixels=problem.pixels,
        in_channels=x.shape[1],
        out_channels=out.shape[1],
        taps=problem.taps,
        group_in=problem.group_in,
        bundle_out=merge * problem.group_out,
        **divisors,
        **{f"by_{name}": reciprocal(max(value, 1)) for name, value in divisors.items()},
        **named("in", "dhw", x.shape[2:]),
        **named("stride", "dhw", problem.stride),
        **named("pad", "dhw", problem.padding),
        **named("gap", "dhw", problem.dilation),
        **named("out", "ncdhw", strides_of(out)),
        **named("x", "ncdhw", strides_of(x)),
        **named("w", "kcdhw", strides_of(w)),
        BLOCK_M=config.m,
        BLOCK_N=config.n,
        BLOCK_K=config.k,
        OUT_WIDTH=access.out,
        X_WIDTH=access.x,
        W_WIDTH=access.w,
        WIDE=access.wide,
        RANK=rank,
        TAP_RANK=rank if few_builds or problem.taps > 1 else 0,
        PADDED=few_builds or any(problem.padding),
        MERGED=merge > 1,
        ONE_TAP=not few_builds and merge * problem.group_in % config.k == 0,
        RAGGED=few_builds or merge > 1 or problem.group_out % config.n > 0,
        BIAS=few_builds or bias is not None,
        num_warps=config.warps,
        num_stages=config.stages,
    )
