"""Argument checks that the families share."""

import torch

FLOAT_NAMES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32"}


def require_one_float_dtype(**tensors: torch.Tensor) -> None:
    dtypes = {tensor.dtype for tensor in tensors.values()}
    if len(dtypes) > 1 or not dtypes <= FLOAT_NAMES.keys():
        found = ", ".join(f"{name} is {tensor.dtype}" for name, tensor in tensors.items())
        raise ValueError(f"{found}; convert them all to one of float16, bfloat16 and float32")


def require_shape(name: str, tensor: torch.Tensor, shape: tuple[int, ...]) -> None:
    if tuple(tensor.shape) != shape:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; pass one of shape {shape}")


def require_writable(name: str, tensor: torch.Tensor) -> None:
    repeated = any(size > 1 and step == 0 for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    if repeated and tensor.numel():
        raise ValueError(f"{name} is a broadcast view, so its elements share memory; pass a real tensor")


def require_config(config: object, kind: type) -> None:
    if not isinstance(config, kind):
        raise ValueError(f"config is {config!r}; pass one of this family's candidates(), or None")
