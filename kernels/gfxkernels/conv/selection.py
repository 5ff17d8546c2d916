"""Overriding a convolution's immediate pick from the environment, for the Triton and CK back ends."""

import os
import warnings

__all__ = ["CK_INDEX", "MIOPEN_3D_INDEX", "TRITON_INDEX", "index_override", "miopen_override"]

TRITON_INDEX = "GFXGATE_CONV_INDEX"
CK_INDEX = "GFXGATE_CK_INDEX"
MIOPEN_3D_INDEX = "MIOPEN_DEBUG_3D_CONV_IMPLICIT_GEMM_HIP_FWD_XDLOPS_IDX_OVERRIDE"


def index_override(variable: str, count: int) -> int | None:
    """The index that `variable` names among `count` valid candidates, or None if it is unset."""
    index = _read(variable)
    if index is not None and not 0 <= index < count:
        raise ValueError(f"{_out_of_range(variable, index, count)}; set one of those, or unset it")
    return index


def miopen_override(count: int) -> int | None:
    """The same under MIOpen's name and rules: 0 means unset, and an index out of range only warns."""
    index = _read(MIOPEN_3D_INDEX)
    if not index:
        return None
    if not 0 < index < count:
        warnings.warn(f"{_out_of_range(MIOPEN_3D_INDEX, index, count)}; ignoring it", stacklevel=2)
        return None
    return index


def _read(variable: str) -> int | None:
    text = os.environ.get(variable, "").strip()
    if not text:
        return None
    try:
        return int(text)
    except ValueError:
        raise ValueError(
            f"{variable}={text!r} is not a whole number; set it to an index among the valid candidates, "
            "or unset it"
        ) from None


def _out_of_range(variable: str, index: int, count: int) -> str:
    return f"{variable}={index} is out of range: this problem has valid indices 0 to {count - 1}"
