"""Dynamo and Inductor take a process to have one kind of card for life. Here it can change."""

import functools
import sys
from typing import Any

import torch
from torch._dynamo import device_interface, trace_rules
from torch._dynamo.variables import TorchInGraphFunctionVariable
from torch._dynamo.variables.ctx_manager import CUDADeviceVariable

from gfxemu.arch import Arch
from gfxemu.cuda.patches import Patches

_REMEMBERING = ("torch.utils._triton", "torch._inductor.utils")
_compiled_for: Arch | None = None


def has_graphs() -> bool:
    return _compiled_for is not None


def note_graph(arch: Arch) -> None:
    global _compiled_for
    _compiled_for = arch


def forget_graphs() -> None:
    global _compiled_for
    _compiled_for = None
    torch._dynamo.reset()
    torch._inductor.utils.clear_caches()


def install(arch: Arch, patches: Patches) -> None:
    """Graphs are kept from one card to the next of the same target. Dynamo's guards hide them outside."""
    _forget_device()
    patches.callback(_forget_device)
    patches.set(device_interface, caching_worker_device_properties={})
    # These took their functions as Dynamo was imported.
    raw_stream = staticmethod(torch._C._cuda_getCurrentRawStream)
    select, reselect = (
        staticmethod(torch.cuda._exchange_device),
        staticmethod(torch.cuda._maybe_exchange_device),
    )
    interface = device_interface.CudaInterface
    patches.set(interface, get_raw_stream=raw_stream, exchange_device=select, maybe_exchange_device=reselect)
    patches.set(CUDADeviceVariable, _exchange_fn=select, _maybe_exchange_fn=reselect)
    # To reset itself or trace an optimizer, Dynamo imports Inductor's graph capture, which needs these.
    patches.set(torch._C, _cuda_CUDAAllocator_AllocatorState=object, _set_cached_tensors_enabled=bool)
    if _compiled_for not in (None, arch):
        forget_graphs()


def _forget_device() -> None:
    """Also the tables in which Dynamo looks up functions, some of which the card stands in for."""
    trace_rules.clear_lru_cache()
    TorchInGraphFunctionVariable._get_handlers.cache_clear()
    loaded = [name for name in _REMEMBERING if name in sys.modules]
    caches = [each for name in loaded for each in _caches_in(name, len(vars(sys.modules[name])))]
    hints = sys.modules.get("torch._inductor.runtime.hints")
    if hints and _is_cache(hints.DeviceProperties.create):
        caches.append(hints.DeviceProperties.create)
    for cache in caches:
        cache.cache_clear()


@functools.cache
def _caches_in(module: str, members: int) -> list[Any]:
    """A module that is still being imported is looked through again when it has more `members`."""
    return list(filter(_is_cache, vars(sys.modules[module]).values()))


def _is_cache(member: Any) -> bool:
    return hasattr(type(getattr(member, "__func__", member)), "cache_clear")
