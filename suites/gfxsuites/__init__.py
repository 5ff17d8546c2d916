"""The built-in families. `GEMM.using(mine=function)` puts another implementation through GEMM's cases."""

from gfxsuites.atomic import ATOMIC
from gfxsuites.conv import CONV
from gfxsuites.gemm import GEMM
from gfxsuites.permute import PERMUTE

__all__ = ["ATOMIC", "CONV", "FAMILIES", "GEMM", "PERMUTE"]

FAMILIES = (CONV, GEMM, ATOMIC, PERMUTE)
