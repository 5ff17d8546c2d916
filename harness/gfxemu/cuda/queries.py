"""`torch.cuda` and `torch.accelerator`. Their Python is PyTorch's own; we stand in for the C++ beneath it."""

import uuid
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import torch

from gfxemu.arch import Arch
from gfxemu.cuda import graphs, rules, streams
from gfxemu.cuda.device import made_up
from gfxemu.cuda.patches import Patches
from gfxemu.cuda.places import CUDA, Place, mark, place_named, place_of

HIP_VERSION = "7.2.0"
hidden = ContextVar("hidden", default=False)
"""Set while a compiler's backend runs, which would make tensors of its own on any card that it found."""

_GIB_AND_L2_MIB = {"gfx90a": (64, 8), "gfx942": (192, 4), "gfx950": (288, 4), "gfx1100": (24, 6)}
_OTHER_CARDS = (16, 4)
_LEGACY_TYPES = "Float Double Half BFloat16 Long Int Short Char Byte Bool"
_HostGenerator: Any = torch.Generator


def capability(arch: Arch) -> tuple[int, int]:
    """As HIP reads the name: gfx942 is (9, 4), and gfx1100 (11, 0)."""
    return int(arch.name[3:-2]), int(arch.name[-2], 16)


class Properties(SimpleNamespace):
    """What `torch.cuda.get_device_properties` gives."""


def properties(arch: Arch) -> Properties:
    major, minor = capability(arch)
    memory, cache = _GIB_AND_L2_MIB.get(arch.name, _OTHER_CARDS)
    lanes = arch.wave_size * arch.simds_per_unit
    return Properties(
        name=f"AMD {arch.card}",
        gcnArchName=arch.name + (":sramecc+:xnack-" if major == 9 else ""),
        major=major,
        minor=minor,
        total_memory=memory << 30,
        L2_cache_size=cache << 20,
        multi_processor_count=arch.reported_units,
        warp_size=arch.wave_size,
        max_threads_per_block=arch.max_workgroup_size,
        max_threads_per_multi_processor=arch.waves_per_simd * lanes,
        regs_per_multiprocessor=arch.vgprs_per_simd * lanes,
        shared_memory_per_block=arch.lds_bytes,
        shared_memory_per_multiprocessor=arch.lds_bytes,
        is_integrated=0,
        is_multi_gpu_board=0,
        uuid=uuid.UUID(int=0),
        pci_bus_id=0,
        pci_device_id=0,
        pci_domain_id=0,
    )


class _AnyGenerator(type(_HostGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(type(instance), _HostGenerator)


class Generator(_HostGenerator, metaclass=_AnyGenerator):
    """Draws the host's numbers, whichever device it was made for."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls, "cpu") if place_named(device) is Place.CARD else _HostGenerator(device)

    @property
    def device(self) -> torch.device:
        return CUDA


def _nothing(*args: Any, **kwargs: Any) -> None:
    """For requests that mean nothing without an allocator or a queue."""


def _no_statistics(device: Any) -> dict[str, int]:
    made_up("memory statistics")
    return {}


class _TensorType(type):
    """The likes of `torch.cuda.FloatTensor`."""

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        made = getattr(torch, cls.__name__)(*args)
        return torch.empty_like(made, device=CUDA) if rules.are_sizes(args) else made.cuda()

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, getattr(torch, cls.__name__)) and instance.is_cuda


_TENSOR_TYPES = {
    name: _TensorType(
        name, (), {"__module__": "torch.cuda", "dtype": getattr(torch, name).dtype, "is_cuda": True}
    )
    for name in (f"{kind}Tensor" for kind in _LEGACY_TYPES.split())
}


def _select(index: int) -> int:
    if index > 0:
        place_named(index)
    return 0 if index == 0 else -1


def _saved_from(storage: Any) -> str | None:
    return str(CUDA) if place_of(storage) is Place.CARD else None


def _restored(storage: Any, location: str) -> Any:
    place = {"cuda": Place.CARD, "cpu": Place.HOST}.get(location.partition(":")[0])
    if place is not None:
        mark(storage, place)
    return storage if place else None


def install(arch: Arch, patches: Patches) -> None:
    facts = properties(arch)
    memory = (facts.total_memory, facts.total_memory)
    patches.set(torch.version, hip=HIP_VERSION, cuda=None)
    patches.set(torch, Generator=Generator)
    patches.set(
        torch.cuda,
        _initialized=True,
        _cached_device_count=1,
        _cudart=SimpleNamespace(cudaMemGetInfo=lambda device: memory),
        _get_device_properties=lambda device: facts,
        _exchange_device=_select,
        _maybe_exchange_device=lambda index: _select(index),  # Dynamo tells the two apart by identity.
        _sleep=_nothing,
        default_generators=(torch.default_generator,),
    )
    idle = ["synchronize", "emptyCache", "resetPeakMemoryStats", "resetAccumulatedMemoryStats", "ipc_collect"]
    idle += ["setMemoryFraction", "clearCublasWorkspaces", "set_sync_debug_mode"]
    patches.set(
        torch._C,
        **{f"_cuda_{name}": _nothing for name in idle},
        _host_emptyCache=_nothing,
        _cuda_getDeviceCount=lambda: int(not hidden.get()),
        _cuda_getDevice=lambda: 0,
        _cuda_setDevice=_select,
        _cuda_getArchFlags=lambda: arch.name,
        _cuda_memoryStats=_no_statistics,
        _set_sdp_use_math=_nothing,  # The host needs it where a card has a fused kernel.
        _cuda_getCurrentRawStream=lambda device: 0,
        _accelerator_getAccelerator=lambda: None if hidden.get() else torch.device("cuda"),
        _accelerator_getDeviceIndex=lambda: 0,
        _accelerator_setDeviceIndex=_select,
        _accelerator_exchangeDevice=_select,
        _accelerator_maybeExchangeDevice=_select,
        _accelerator_synchronizeDevice=_nothing,
        _accelerator_isAllocatorInitialized=lambda: False,
        _accelerator_resetPeakStats=_nothing,
        _accelerator_resetAccumulatedStats=_nothing,
        _accelerator_getMemoryInfo=lambda device: memory,
        _accelerator_getStream=torch.cuda.current_stream,
        _accelerator_setStream=torch.cuda.set_stream,
        _get_accelerator=lambda *check: torch.device("cuda"),
    )
    patches.set(torch.cuda, **_TENSOR_TYPES)
    marks = ("rangePushA", "rangePop", "markA", "rangeStartA", "rangeEnd")
    patches.set(torch.cuda.nvtx, _nvtx=SimpleNamespace(**dict.fromkeys(marks, _nothing)))
    patches.set(torch.backends.cuda, is_built=lambda: not hidden.get())
    torch.get_device_module.cache_clear()
    patches.callback(torch.get_device_module.cache_clear)
    formats = torch.serialization._package_registry
    patches.set(torch.serialization, _package_registry=[(0, _saved_from, _restored), *formats])
    streams.install(patches)
    graphs.install(patches)
