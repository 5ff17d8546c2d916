"""The two ceilings of a card, measured: copy bandwidth and matrix rate."""

from dataclasses import dataclass, field

import torch

from gfxgate.errors import MissingError
from gfxgate.families.model import Case, Family
from gfxgate.tuning.bench import Bench, Contender
from gfxsuites import GEMM, PERMUTE
from gfxsuites.cases.gemm import product
from gfxsuites.cases.permute import copy

_COPIED_WORDS = 2**26
_MATRIX_SIDE = 4096


@dataclass
class Roofline:
    """PyTorch's flat copy and square product stand for the best that the card does."""

    bench: Bench
    _micros: dict[str, float] = field(default_factory=dict)

    def bytes_per_micro(self) -> float:
        """Read plus written."""
        case = copy("roofline-copy", "fp32", (_COPIED_WORDS,), on="card")
        return 2 * _COPIED_WORDS * case.dtype.itemsize / self._time(PERMUTE, case)

    def flops_per_micro(self, dtype: torch.dtype) -> float:
        case = product("roofline-product", str(dtype).removeprefix("torch."), (_MATRIX_SIDE,) * 3, on="card")
        return 2 * _MATRIX_SIDE**3 / self._time(GEMM, case)

    def floor(self, dtype: torch.dtype, flops: int, moved_bytes: int) -> float:
        """The microseconds that this much work takes at the lower ceiling."""
        arithmetic = flops / self.flops_per_micro(dtype) if flops else 0.0
        return max(arithmetic, moved_bytes / self.bytes_per_micro())

    def _time(self, family: Family, case: Case) -> float:
        if case.id not in self._micros:
            yardstick = Contender(family.impls["aten"], checked=False)
            outcome = self.bench.race(family, case, {"aten": yardstick})["aten"]
            if outcome.micros is None:
                raise MissingError(f"cannot measure the roofline: {outcome.problem}")
            self._micros[case.id] = outcome.micros
        return self._micros[case.id]
