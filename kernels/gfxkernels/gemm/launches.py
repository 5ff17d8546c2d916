"""The launches of a product whose tile and plan are chosen."""

from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from gfxkernels.access import POINTER_ALIGNMENT, STRIDED, Access, strides_of
from gfxkernels.gemm.configs import Config, by_columns, is_thin
from gfxkernels.gemm.kernels import multiply_tiles
from gfxkernels.gemm.problem import Product
from gfxkernels.gemm.results import add_partials
from gfxkernels.gemm.schedules import Plan
from gfxkernels.gemm.staging import staged, whole_vectors
from gfxkernels.launch import named, overlapping
from gfxkernels.permute import permute_copy
from gfxkernels.tiles import tail_of

_THINNEST_TILE = 16
"""Tiles this thin gain nothing from the copy engine."""


def run(product: Product, config: Config, plan: Plan, workspace: torch.Tensor | None = None) -> None:
    partials = _partials(workspace, workspace_bytes(config, plan), product.out.device)
    actual = staged(product) if config.staged else product
    wrong_thin = is_thin(config) and (config.staged or not by_columns(product.shape))
    if wrong_thin or (tail_of(config.m) and not actual.fits_copy_engine):
        raise ValueError(f"{config} cannot compute this product; pass one of candidates(...)")
    _multiply(actual, config, plan, partials)
    if plan.slots:
        _add_up(actual, config, plan, partials)
    if actual.out is not product.out:
        permute_copy(product.out, actual.out)


def workspace_bytes(config: Config, plan: Plan) -> int:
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
        "out": whole_vectors(product.out, product.accesses[0]),
        "partials": partials,
        "bias": product.bias,
        **named("bias", "mn", (0, 0) if product.bias is None else strides_of(product.bias)[1:]),
        "m": m,
        "n": n,
        **named("out", "bmn", strides_of(product.out)),
        "whole_tiles": plan.whole_tiles,
        "sharers": plan.sharers,
        "steps": plan.steps,
        "run": plan.run,
        "BLOCK_N": config.n,
        **product.accesses[0].constants("OUT"),
        "WIDE": product.wide,
        "COPY_ENGINE": product.fits_copy_engine and config.n > _THINNEST_TILE,
        **overlapping(product.device),
    }


def _multiply(product: Product, config: Config, plan: Plan, partials: torch.Tensor) -> None:
    device, a, b = product.device, product.a, product.b
    _, a_access, b_access = product.accesses
    shared = _shared_arguments(product, config, plan, partials)
    described = shared["COPY_ENGINE"]
    tail, workgroups = tail_of(config.m), plan.whole_tiles + plan.sharers
    multiply_tiles.launch(
        workgroups,
        **shared,
        a=_descriptor(a, a_access, config.m - tail, config.k) if described else whole_vectors(a, a_access),
        a_tail=_descriptor(a, a_access, tail, config.k) if tail else None,
        b=_descriptor(b, b_access, config.k, config.n) if described else whole_vectors(b, b_access),
        k=a.shape[2],
        **named("a", "bmk", strides_of(a)),
        **named("b", "bkn", strides_of(b)),
        **a_access.constants("A"),
        **b_access.constants("B"),
        shared_tiles=plan.shared_tiles,
        splits=plan.splits,
        # Set up early, a product's workgroups crowd together unless half the card is free for them.
        hands_over=int(plan.slots > 0 or 2 * workgroups <= device.units),
        BLOCK_M=config.m - tail,
        TAIL=tail,
        BLOCK_K=config.k,
        PRECISION="tf32" if product.tf32 else "ieee",
        DOUBLE=config.double and product.a.dtype == torch.float32,
        SHARING=device.few_builds or plan.shared_tiles > 0,
        num_warps=config.warps,
        num_stages=config.stages,
    )


def _descriptor(operand: torch.Tensor, access: Access, rows: int, columns: int) -> TensorDescriptor:
    if access.axis == 0:
        operand, rows, columns = operand.mT, columns, rows
    (batch, height, width), (apart, pitch, _) = operand.shape, strides_of(operand)
    return TensorDescriptor(
        operand, [batch if apart else 1, height, width], [apart or pitch, pitch, 1], [1, rows, columns]
    )


def _add_up(product: Product, config: Config, plan: Plan, partials: torch.Tensor) -> None:
    arguments = _shared_arguments(product, config, plan, partials)
    if product.device.few_builds:
        arguments |= {"general": True, "WIDE": True, **STRIDED.constants("OUT")}
    if product.device.is_hopper:
        # Without a register limit to aim at, the assembler saves registers by waiting for each load in turn.
        arguments |= {"maxnreg": 168}
    # Many partial sums a tile need many loads in flight; few need fewer, larger workgroups.
    parts, elements = (32, 512) if plan.steps > 8 * plan.run and not product.device.few_builds else (4, 1024)
    rows = min(max(elements // config.n, 1), config.m)
    add_partials.launch(
        plan.shared_tiles * config.m // rows, **arguments, BLOCK_M=config.m, ROWS=rows, PARTS=parts
    )
