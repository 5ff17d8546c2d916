"""Lays out the arguments of a Triton launch as the kernel expects them."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from gfxemu.errors import Unsupported
from gfxemu.listing import Argument
from gfxemu.memory.views import HOSTCALL
from gfxemu.records import Dim3

_FLOATS = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "f32": torch.float32}


def flatten(
    names: Iterable[str], kinds: Iterable[Any], values: Iterable[Any]
) -> Iterator[tuple[str, str, Any]]:
    """Name, type and value of each argument that takes a slot; tuples and descriptors take several."""
    for name, kind, value in zip(names, kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from flatten([f"{name}[{index}]" for index in range(len(kind))], kind, value)
        elif kind.startswith("tensordesc"):
            yield from _descriptor(name, value)
        elif kind != "constexpr":
            yield name, kind, value


def _descriptor(name: str, descriptor: Any) -> Iterator[tuple[str, str, Any]]:
    """These targets have no hardware descriptors, so Triton passes the parts, some of them twice."""
    flags = [descriptor.padding == "nan"]
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(descriptor.round_f32_to_tf32)
    yield name, "*", descriptor.base
    for number in (*descriptor.shape, *descriptor.strides, *flags, *descriptor.shape, *descriptor.strides):
        yield name, "i64", number


def pack(
    slots: tuple[Argument, ...], arguments: Iterable[tuple[str, str, Any]], grid: Dim3, block: Dim3, lds: int
) -> tuple[bytes, dict[str, torch.Tensor]]:
    """The argument segment, and the tensors that it points to. Slots that are left over stay zero."""
    segment = bytearray(max((slot.offset + slot.size for slot in slots), default=0))
    tensors: dict[str, torch.Tensor] = {}
    explicit = (slot for slot in slots if not slot.kind.startswith("hidden_"))
    for name, kind, value in arguments:
        slot = next(explicit, None)
        if slot is None:
            raise Unsupported(f"the kernel has no slot for argument `{name}`")
        if kind.startswith("*") and value is not None and not isinstance(value, int):
            tensors[name] = tensor = _tensor(name, value)
            value = tensor.untyped_storage().data_ptr() + int(tensor.storage_offset()) * tensor.element_size()
        segment[slot.offset : slot.offset + slot.size] = _encode(kind, value, slot.size)
    hidden = {"hidden_grid_dims": 3, "hidden_dynamic_lds_size": lds, "hidden_hostcall_buffer": HOSTCALL}
    for axis, groups, size in zip("xyz", grid, block, strict=True):
        hidden |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": size}
    for slot in slots:
        if slot.kind in hidden:
            segment[slot.offset : slot.offset + slot.size] = _encode("i64", hidden[slot.kind], slot.size)
    return bytes(segment), tensors


def _tensor(name: str, value: Any) -> torch.Tensor:
    """The tensor itself, or the one that ``triton.reinterpret`` wrapped."""
    tensor = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
    if not isinstance(tensor, torch.Tensor):
        raise Unsupported(
            f"argument `{name}` is a {type(value).__name__}; the emulator takes PyTorch tensors"
        )
    return tensor


def _encode(kind: str, value: Any, size: int) -> bytes:
    if kind == "fp64":
        return struct.pack("<d", value)
    if kind in _FLOATS:
        return (
            torch.tensor([value], dtype=torch.float64).to(_FLOATS[kind]).view(torch.uint8).numpy().tobytes()
        )
    return (int(value or 0) % (1 << 8 * size)).to_bytes(size, "little")
