"""The two places where kernels run, behind one interface."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol
from unittest.mock import patch

import torch
from triton.runtime.jit import JITFunction

import gfxemu
from gfxgate.results import Kernel
from gfxgate.running.jobs import Site

_LONGEST_NAME = 160  # C++ kernels have names of thousands of characters
# A function that loops over a batch on the host would spend minutes on a case that is only built.
MOST_LAUNCHES_BUILT = 2000


@dataclass
class Trace:
    """What one call launched. It is filled in when the session ends, however that ends."""

    kernels: list[Kernel] = field(default_factory=list)
    cost: dict[str, int] | None = None
    cut_short: bool = False  # at MOST_LAUNCHES_BUILT


class _EnoughLaunches(BaseException):
    """Not an Exception, which the implementation might catch."""


class Executor(Protocol):
    device: torch.device

    def session(
        self, *, seed: int = 0, execute: bool = True, measure: bool = False
    ) -> AbstractContextManager[Trace]:
        """Launches inside the block go to this executor, and have finished when it ends."""

    def is_usable(self) -> bool:
        """False once a fault has made every later launch of this process fail."""


def executor_for(site: Site, *, sanitize: bool = True) -> Executor:
    return Emulator(site.target, sanitize) if site.card is None else CardExecutor(site.card.index)


def _short(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 11]}...{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Emulator:
    def __init__(self, target: str, sanitize: bool) -> None:
        self.device = torch.device("cpu")
        self._target = target
        self._sanitize = sanitize

    @contextmanager
    def session(self, *, seed: int = 0, execute: bool = True, measure: bool = False) -> Iterator[Trace]:
        trace = Trace()
        options = {"sanitize": self._sanitize, "execute": execute, "count": measure}
        with gfxemu.emulate(self._target, seed=seed, **options) as device:
            try:
                with nullcontext() if execute else _limited_launches(device):
                    yield trace
            except _EnoughLaunches:
                trace.cut_short = True
            finally:
                for info in dict.fromkeys(launch.kernel for launch in device.launches):
                    trace.kernels.append(Kernel(**{**asdict(info), "name": _short(info.name)}))
                trace.cost = dict(device.cost) if measure else None

    def is_usable(self) -> bool:
        return True


def _limited_launches(device: gfxemu.Device) -> AbstractContextManager[object]:
    launch = device.launch

    def launch_unless_enough(*args: Any, **kwargs: Any) -> gfxemu.Launch:
        if len(device.launches) >= MOST_LAUNCHES_BUILT:
            raise _EnoughLaunches
        return launch(*args, **kwargs)

    return patch.object(device, "launch", launch_unless_enough)


class CardExecutor:
    """ROCm's PyTorch offers the same `torch.cuda` calls as NVIDIA's."""

    def __init__(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        torch.cuda.set_device(self.device)

    @contextmanager
    def session(self, *, seed: int = 0, execute: bool = True, measure: bool = False) -> Iterator[Trace]:
        trace = Trace()
        launched: dict[int, Any] = {}
        run = JITFunction.run

        def run_and_note(function: JITFunction, *args: Any, **kwargs: Any) -> Any:
            kernel = run(function, *args, **kwargs)
            if kernel is not None:
                launched[id(kernel)] = kernel
            return kernel

        with patch.object(JITFunction, "run", run_and_note):
            yield trace
            torch.cuda.synchronize()
        trace.kernels.extend(_triton_kernel(kernel) for kernel in launched.values())

    def is_usable(self) -> bool:
        try:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        except RuntimeError:
            return False
        return True


def _triton_kernel(kernel: Any) -> Kernel:
    text = kernel.asm.get("amdgcn") or kernel.asm["ptx"]
    # Instructions only: directives, labels and comments carry file names and line numbers.
    code = "\n".join(re.findall(r"^\s+([a-z@][^/;\n]*)", text, re.MULTILINE))
    return Kernel(
        name=kernel.name,
        digest=hashlib.sha256(code.encode()).hexdigest()[:16],
        vgprs=getattr(kernel, "n_regs", None),
        spills=getattr(kernel, "n_spills", None),
        lds_bytes=kernel.metadata.shared,
        code_bytes=len(kernel.kernel),
    )


@contextmanager
def library_kernels(wanted: bool) -> Iterator[list[Kernel]]:
    """The names of the device kernels that the block launches on a card, whoever compiled them."""
    kernels: list[Kernel] = []
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) if wanted else nullcontext() as profile:
        yield kernels
        if wanted:
            torch.cuda.synchronize()
    if profile is not None:
        names = [e.name for e in profile.events() if e.device_type == torch.profiler.DeviceType.CUDA]
        kernels.extend(Kernel(_short(name)) for name in dict.fromkeys(names))
