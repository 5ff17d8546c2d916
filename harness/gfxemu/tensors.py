"""PyTorch tensors as the memory of a launch."""

import gc
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from gfxemu.memory.views import View

_LARGEST_TABLE = 1 << 20


def view_of(name: str, tensor: torch.Tensor) -> View:
    """Describe a CPU tensor without touching its memory."""
    if tensor.device.type != "cpu":
        raise ValueError(f"{name} is on {tensor.device}; the emulator takes CPU tensors")
    storage, itemsize = tensor.untyped_storage(), tensor.element_size()
    start = storage.data_ptr()
    dims = tuple(
        (length, stride * itemsize) for length, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    address = start + int(tensor.storage_offset()) * itemsize
    view = View(name, address, itemsize, dims, range(start, start + storage.nbytes()))
    if view.end > max(view.storage.stop, address):
        raise ValueError(f"{name} reaches past its storage, which was shrunk or freed")
    return view


def _unnamed_view(tensor: torch.Tensor) -> View:
    return view_of(
        f"a {str(tensor.dtype).removeprefix('torch.')} tensor of shape {tuple(tensor.shape)}", tensor
    )


class PointedTo:
    """Finds the tensors behind addresses that were taken before the ``emulate`` block began.

    A tensor counts only if the launch was given its very address, as a number or in a table of 64-bit
    integers. A stray access that happens to land in some other tensor is still a fault.
    """

    def __init__(self, kernarg: bytes, arguments: Iterable[torch.Tensor]) -> None:
        self.kernarg = kernarg
        self.tables = [tensor for tensor in arguments if tensor.dtype in (torch.int64, torch.uint64)]
        self.kept_alive: list[torch.Tensor] = []

    def __call__(self, address: int) -> list[View]:
        words = [np.frombuffer(self.kernarg, np.int64, len(self.kernarg) // 8)]
        words += [
            table.numpy().ravel().view(np.int64) for table in self.tables if table.numel() <= _LARGEST_TABLE
        ]
        pointers = set(np.concatenate(words).tolist())
        views = []
        for found in gc.get_objects():
            view = _view_if_any(found) if type(found) in (torch.Tensor, torch.nn.Parameter) else None
            if view and address in view.storage and view.address in pointers:
                self.kept_alive.append(found)
                views.append(view)
        return views


def _view_if_any(tensor: torch.Tensor) -> View | None:
    try:
        return _unnamed_view(tensor)
    except (ValueError, RuntimeError):  # On another device, sparse, or with no storage.
        return None


class ExposedTensors(TorchFunctionMode):
    """Remembers the tensors whose ``data_ptr()`` is taken, since a kernel may get at them by that number."""

    def __init__(self) -> None:
        super().__init__()
        self._storages: dict[View, weakref.ref[torch.UntypedStorage]] = {}

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch.Tensor.data_ptr and args[0].device.type == "cpu" and not _called_by_triton():
            self.add(args[0])
        return func(*args, **(kwargs or {}))

    def add(self, tensor: torch.Tensor) -> None:
        """Map the tensor in every launch, for as long as its storage lives."""
        self._storages[_unnamed_view(tensor)] = weakref.ref(tensor.untyped_storage())

    def alive(self) -> dict[View, torch.UntypedStorage]:
        """The views that are still valid, with the storages that keep them so."""
        found = {}
        for view, reference in list(self._storages.items()):
            storage = reference()
            if (
                storage is not None
                and range(storage.data_ptr(), storage.data_ptr() + storage.nbytes()) == view.storage
            ):
                found[view] = storage
            else:
                del self._storages[view]
        return found


def _called_by_triton() -> bool:
    """Triton takes the address of each argument to see its alignment, which exposes nothing."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_name == "__torch_function__":
        frame = frame.f_back
    return frame.f_code.co_name == "dynamic_func" or frame.f_globals.get("__name__", "").startswith("triton.")
