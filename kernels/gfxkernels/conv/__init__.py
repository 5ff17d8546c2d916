"""Grouped 2-D and 3-D forward convolution as an implicit GEMM."""

from gfxkernels.conv.api import candidates, choose, conv
from gfxkernels.conv.configs import Config

__all__ = ["Config", "candidates", "choose", "conv"]
