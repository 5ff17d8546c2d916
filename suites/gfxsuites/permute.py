"""The permute family: `f(dst, src)` is `dst.copy_(src)`."""

import torch

from gfxgate import Case, Family, Maker
from gfxsuites.cases.permute import CASES
from gfxsuites.common import implementations


def _inputs(case: Case, make: Maker) -> tuple[torch.Tensor, torch.Tensor]:
    dst = make.output(case.shape, case.to, layout=case.dst)
    # A float out of an integer's range has no defined conversion.
    defined = dst.is_floating_point() or dst.dtype == case.dtype
    return dst, make.input(case.shape, layout=case.src, values="bits" if defined else "integers")


def _reference(dst: torch.Tensor, src: torch.Tensor) -> torch.Tensor:
    return src.to(dst.dtype)


PERMUTE = Family(
    "permute",
    inputs=_inputs,
    reference=_reference,
    exact=True,
    cases=CASES,
    implementations=implementations("permute", "permute_copy"),
    fuzz="gfxsuites.fuzz:permute_cases",
)
