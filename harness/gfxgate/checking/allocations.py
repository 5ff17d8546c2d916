"""Poisons the memory that an implementation allocates and does not fill."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gfxgate.families.memory import Poison, poison

_UNFILLED = {
    torch.empty,
    torch.empty_like,
    torch.empty_permuted,
    torch.empty_strided,
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
}
# Past this, host memory is being reserved rather than used, and filling it would exhaust the machine.
_LARGEST_ON_HOST = 2**30


class PoisonedAllocations(TorchFunctionMode):
    """Fresh memory is usually zero in a test and rarely in production, which hides a missing reset."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        made = func(*args, **(kwargs or {}))
        if func in _UNFILLED and not made.is_meta:
            storage = made.untyped_storage()
            if made.is_cuda or storage.nbytes() <= _LARGEST_ON_HOST:
                poison(torch.empty(0, dtype=torch.uint8, device=made.device).set_(storage), Poison.FRESH)
        return made
