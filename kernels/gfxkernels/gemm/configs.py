"""The tiles that a product may use."""

from dataclasses import dataclass

from gfxkernels.gemm.problem import Product
from gfxkernels.launch import cdiv


@dataclass(frozen=True)
class Config:
    m: int
    n: int
    k: int
    warps: int = 4
    stages: int = 2
    copy_engine: bool = False
    """Load through Hopper's tensor copy engine (TMA) where the operands allow it."""

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}-w{self.warps}-s{self.stages}{'-tma' * self.copy_engine}"

    def tiles(self, product: Product) -> int:
        batch, m, n, _ = product.sizes
        return batch * cdiv(m, self.m) * cdiv(n, self.n)

    def steps(self, product: Product) -> int:
        """At least one, so that K = 0 writes zeros."""
        return max(cdiv(product.sizes[3], self.k), 1)


# By element size. Chosen from compiler resources and emulated cost, not from timings.
_GFX = {2: (Config(64, 64, 32), Config(128, 128, 32, warps=8)), 4: (Config(32, 32, 16), Config(64, 64, 16))}


def configs(product: Product) -> list[Config]:
    tiles = _GFX[product.a.element_size()]
    return list(tiles[:1] if product.general else tiles)
