"""Matrix products with data-parallel, split-K, stream-K and hybrid schedules."""

from gfxkernels.gemm.api import candidates, choose, matmul, workspace_size
from gfxkernels.gemm.configs import Config
from gfxkernels.gemm.schedules import SCHEDULES

__all__ = ["SCHEDULES", "Config", "candidates", "choose", "matmul", "workspace_size"]
