"""Copies between tensors of any rank, strides and dtypes."""

from gfxkernels.permute.api import candidates, choose, permute_copy
from gfxkernels.permute.paths import PATHS, Config

__all__ = ["PATHS", "Config", "candidates", "choose", "permute_copy"]
