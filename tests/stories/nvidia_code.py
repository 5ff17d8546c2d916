"""Prints a digest of each sm_90 binary that a scatter-add launches. It compiles them with no card."""

import hashlib
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from gfxkernels.atomic import scatter_add
from gfxkernels.launch import Kernel

PROPERTIES = {"multiprocessor_count": 132, "max_shared_mem": 232448}
DRIVER = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
    utils=SimpleNamespace(get_device_properties=lambda device: PROPERTIES),
)


def print_digest(kernel, workgroups, **arguments):
    compiled = kernel.build(**arguments)
    scalars = {name: value for name, value in arguments.items() if not torch.is_tensor(value)}
    print(compiled.name, workgroups, scalars, hashlib.sha256(compiled.asm["cubin"]).hexdigest())


if __name__ == "__main__":
    triton.runtime.driver.set_active(DRIVER)
    Kernel.launch = print_digest
    scatter_add(torch.zeros(16384), torch.arange(16384), torch.ones(16384))
