"""`emulate`: the block inside which kernels run on an emulated card."""

from collections.abc import Iterator
from contextlib import contextmanager

from gfxemu.arch import find_arch
from gfxemu.device import Device
from gfxemu.driver import triton_driver
from gfxemu.execution import DEFAULT_MAX_STEPS, Settings

_devices: list[Device] = []


@contextmanager
def emulate(
    arch: str,
    *,
    seed: int = 0,
    sanitize: bool = True,
    execute: bool = True,
    count: bool = True,
    max_steps: int | None = None,
) -> Iterator[Device]:
    """Run Triton launches on CPU tensors as the machine code of `arch`.

    `seed` picks the order of workgroups. Without `execute`, kernels are compiled, checked against the
    launch limits and recorded, but not run. Without `count`, transactions and bank conflicts stay zero.
    `max_steps` bounds the instructions issued before a batch of workgroups finishes.
    Like Triton's choice of driver, the block holds for the whole process, not for one thread.
    """
    steps = DEFAULT_MAX_STEPS if max_steps is None else max_steps
    device = Device(find_arch(arch), Settings(seed, sanitize, execute, count, steps))
    _devices.append(device)
    try:
        with triton_driver(device), device.exposed:
            yield device
    finally:
        _devices.remove(device)


def current_device() -> Device | None:
    """The device of the innermost `emulate` block, or None outside one."""
    return _devices[-1] if _devices else None
