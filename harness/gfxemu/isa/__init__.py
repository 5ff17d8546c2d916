"""The instruction set. Importing a unit's module adds its opcodes to the table."""

from gfxemu.isa import control, lanes, lds, matrix, salu, smem, valu, vmem
from gfxemu.isa.table import Decoded, decode

__all__ = ["Decoded", "control", "decode", "lanes", "lds", "matrix", "salu", "smem", "valu", "vmem"]
