"""Scatter-add with a fused pointwise prologue."""

from gfxkernels.atomic.api import PROLOGUES, candidates, choose, scatter_add
from gfxkernels.atomic.configs import Config

__all__ = ["PROLOGUES", "Config", "candidates", "choose", "scatter_add"]
