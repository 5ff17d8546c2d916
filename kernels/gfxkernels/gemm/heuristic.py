"""Choosing a tile and a plan from the shape alone."""

from collections.abc import Sequence

from gfxkernels.gemm.configs import Config
from gfxkernels.gemm.problem import Product
from gfxkernels.gemm.schedules import SCHEDULES, Plan, make_plan
from gfxkernels.launch import cdiv


def cheapest(
    product: Product, options: Sequence[Config], schedule: str | None, workgroups: int | None
) -> tuple[Config, Plan]:
    units = workgroups or product.device.units
    pairs = [
        (config, make_plan(name, config.tiles(product), config.steps(product), units))
        for config in options
        for name in ([schedule] if schedule else SCHEDULES)
    ]
    return min(pairs, key=lambda pair: _cost(*pair, units))


def _cost(config: Config, plan: Plan, units: int) -> float:
    steps = cdiv(plan.whole_tiles, units) * plan.steps + cdiv(plan.sharers, units) * plan.run
    return (steps + (16 if plan.slots else 0)) * (config.m + config.n) * config.k
