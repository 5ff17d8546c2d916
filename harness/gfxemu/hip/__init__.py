"""A stand-in HIP runtime, through which compiled C++ such as Composable Kernel launches on the emulator."""

from gfxemu.hip.bridge import runtime_path

__all__ = ["runtime_path"]
