"""Devices that the kernels' tests describe and never launch on."""

from types import SimpleNamespace

import triton
from triton.backends.compiler import GPUTarget


def pretend_nvidia(monkeypatch, *, units=132, lds_bytes=232448):
    """Enough of a driver for `candidates`, `choose` and `workspace_size`."""
    properties = {"multiprocessor_count": units, "max_shared_mem": lds_bytes}
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        utils=SimpleNamespace(get_device_properties=lambda _: properties),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
