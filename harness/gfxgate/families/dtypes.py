"""The short dtype names that case ids use."""

import torch

_NAMES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32", torch.float64: "fp64"}
_BY_NAME = {name: dtype for dtype, name in _NAMES.items()}
_SAME_WIDTH = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def dtype_name(dtype: torch.dtype) -> str:
    return _NAMES.get(dtype) or str(dtype).removeprefix("torch.")


def as_dtype(dtype: torch.dtype | str) -> torch.dtype:
    """Accept a torch dtype, a short name such as "fp16", or torch's name such as "int8"."""
    found = _BY_NAME.get(dtype) or getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if not isinstance(found, torch.dtype):
        raise ValueError(f"{dtype!r} is not a dtype; give one such as 'fp16' or torch.float16")
    return found


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory as integers, which compare and copy without touching NaNs."""
    return tensor.view(_SAME_WIDTH[tensor.element_size()])
