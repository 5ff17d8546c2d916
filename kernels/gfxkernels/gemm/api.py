"""The matrix product's entry points."""

from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from gfxkernels.access import POINTER_ALIGNMENT, STRIDED, Access, strides_of
from gfxkernels.checks import require_config
from gfxkernels.gemm.configs import Config, configs
from gfxkernels.gemm.heuristic import cheapest
from gfxkernels.gemm.kernels import add_partials, multiply_tiles
from gfxkernels.gemm.problem import Product
from gfxkernels.gemm.schedules import SCHEDULES, Plan
from gfxkernels.launch import named
from gfxkernels.tables import tuned

PRECISIONS = ("ieee", "tf32")
_TF32_GFX = ("gfx942",)
_THINNEST_TILE = 16
"""Tiles this thin gain nothing from the copy engine."""


def matmul(
    out: torch.Tensor,
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    schedule: str | None = None,
    workgroups: int | None = None,
    workspace: torch.Tensor | None = None,
    precision: str = "ieee",
    config: Config | None = None,
) -> str:
    """`out[...] = a @ b`, for matrices or batches of them. Returns the schedule and tile that ran.

    `workgroups` replaces the number of compute units that the schedule plans for. `workspace` is a uint8
    tensor of at least `workspace_size` bytes, with any content. `precision="tf32"` lets fp32 inputs be
    rounded to 10 fraction bits on devices that gain from it.
    """
    if precision not in PRECISIONS:
        raise ValueError(f"precision is {precision!r}; pass one of {', '.join(PRECISIONS)}")
    product, config, plan = _prepare(out, a, b, schedule, workgroups, config)
    if out.numel() == 0:
        return "empty"
    partials = _partials(workspace, _workspace_bytes(config, plan), out.device)
    _multiply(product, config, plan, partials, precision)
    if plan.slots:
        _add_up(product, config, plan, partials)
    return f"{plan.schedule}-{config}"


def workspace_size(
    out: torch.Tensor,
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    schedule: str | None = None,
    workgroups: int | None = None,
    config: Config | None = None,
) -> int:
    """The bytes of workspace that `matmul` needs with the same arguments."""
    _, config, plan = _prepare(out, a, b, schedule, workgroups, config)
    return _workspace_bytes(config, plan)


def candidates(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> list[Config]:
    """Every configuration that could be chosen for these arguments on the current device."""
    return configs(Product.of(out, a, b).shape)


def choose(out: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> Config:
    """The tuning table's configuration, or else the heuristic's."""
    return _prepare(out, a, b, None, None, None)[1]


def _prepare(
    out: torch.Tensor,
    a: torch.Tensor,
    b: torch.Tensor,
    schedule: str | None,
    workgroups: int | None,
    config: Config | None,
) -> tuple[Product, Config, Plan]:
    if schedule is not None and schedule not in SCHEDULES:
        raise ValueError(f"schedule is {schedule!r}; pass None or one of {', '.join(SCHEDULES)}")
    if workgroups is not None and (not isinstance(workgroups, int) or workgroups < 1):
        raise ValueError(f"workgroups is {workgroups!r}; pass None or a whole number from 1")
    product = Product.of(out, a, b)
    shape = product.shape
    if config is not None:
        require_config(config, Config)
    elif schedule is None and workgroups is None:
        config = tuned(product.device, configs(shape), "gemm", out, a, b)
    return product, *cheapest(shape, config, schedule, workgroups)


def _workspace_bytes(config: Config, plan: Plan) -> int:
    return plan.slots * config.m * config.n * torch.float32.itemsize


def _partials(workspace: torch.Tensor | None, size: int, device: torch.device) -> torch.Tensor:
    if workspace is None or size == 0:
        return torch.empty(size // torch.float32.itemsize, dtype=torch.float32, device=device)
    if workspace.dtype != torch.uint8 or workspace.device != device or not workspace.is_contiguous():
        raise ValueError(f"the workspace must be a contiguous uint8 tensor on {device}")
    if workspace.numel() < size:
        raise ValueError(f"the workspace has {workspace.numel()} bytes; workspace_size() asks for {size}")
    if workspace.data_ptr() % POINTER_ALIGNMENT:
        raise ValueError(f"the workspace must start at a multiple of {POINTER_ALIGNMENT} bytes")
    return workspace.view(-1)[:size].view(torch.float32)


def _shared_arguments(product: Product, config: Config, plan: Plan, partials: torch.Tensor) -> dict[str, Any]:
    _, m, n = product.out.shape
    return {
        "general": product.general,
        "out": product.out,
        "partials": partials,
        "m": m,
        "n": n,
        **named("out", "bmn", strides_of(product.out)),
        "whole_tiles": plan.whole_tiles,
        "sharers": plan.sharers,
        "steps": plan.steps,
        "run": plan.run,
        "BLOCK_M": config.m,
        "BLOCK_N": config.n,
        **product.accesses[0].constants("OUT"),
        "WIDE": product.wide,
        "OVERLAP": product.device.is_hopper and plan.shared_tiles > 0,
    }


def _multiply(product: Product, config: Config, plan: Plan, partials: torch.Tensor, precision: str) -> None:
    device, a, b = product.device, product.a, product.b
    _, a_access, b_access = product.accesses
    reducible = a.dtype == torch.float32 and (not device.is_hip or device.arch in _TF32_GFX)
    described = product.fits_copy_engine and config.n > _THINNEST_TILE
    multiply_tiles.launch(
        plan.whole_tiles + plan.sharers,
        **_shared_arguments(product, config, plan, partials),
        a=_descriptor(a[0], a_access, config.m, config.k) if described else a,
        b=_descriptor(b[0], b_access, config.k, config.n) if described else b,
        k=a.shape[2],
        **named("a", "bmk", strides_of(a)),
        **named("b", "bkn", strides_of(b)),
        **a_access.constants("A"),
        **b_access.constants("B"),
        shared_tiles=plan.shared_tiles,
        splits=plan.splits,
        BLOCK_K=config.k,
        PRECISION=precision if reducible else "ieee",
        SHARING=device.few_builds or plan.shared_tiles > 0,
        COPY_ENGINE=described,
        num_warps=config.warps,
        num_stages=config.stages,
    )


def _descriptor(matrix: torch.Tensor, access: Access, rows: int, columns: int) -> TensorDescriptor:
    if access.axis == 0:
        return TensorDescriptor.from_tensor(matrix.T, [columns, rows])
    return TensorDescriptor.from_tensor(matrix, [rows, columns])


def _add_up(product: Product, config: Config, plan: Plan, partials: torch.Tensor) -> None:
    arguments = _shared_arguments(product, config, plan, partials)
    if product.device.few_builds:
        arguments |= {"general": True, "WIDE": True, **STRIDED.constants("OUT")}
    if arguments["OVERLAP"]:
        # Without a register limit to aim at, the assembler saves registers by waiting for each load in turn.
        arguments |= {"launch_pdl": True, "maxnreg": 168}
    # Many partial sums a tile need many loads in flight; few need fewer, larger workgroups.
    parts, elements = (32, 512) if plan.steps > 8 * plan.run and not product.device.few_builds else (4, 1024)
    rows = min(max(elements // config.n, 1), config.m)
    add_partials.launch(plan.shared_tiles * config.m // rows, **arguments, ROWS=rows, PARTS=parts)
