"""The MODE register. Rounding stays at nearest even and subnormals are kept; only FP16_OVFL has an effect."""

import re

import numpy as np

from gfxemu.arch import Arch
from gfxemu.errors import Unsupported
from gfxemu.instruction import Instruction
from gfxemu.isa.table import define
from gfxemu.waves import Step, Value, Waves

_SATURATION = 108
"""Where each wave keeps FP16_OVFL: a scalar register of the trap handler, which no kernel can name."""
_FIELD = re.compile(r"hwreg\(HW_REG_MODE, (\d+), (\d+)\)")
_ROUNDING, _SUBNORMALS, _FP16_OVFL = 0xF, 0xF0, 1 << 23


def saturates(waves: Waves) -> Value:
    """For each wave, whether a conversion that overflows gives the largest finite value."""
    return waves.s[_SATURATION] != 0


def _build_set(instruction: Instruction, arch: Arch) -> Step | None:
    field = _FIELD.fullmatch(instruction.operands[0])
    if field is None:
        raise Unsupported(f"writing {instruction.operands[0]}")
    start, width = int(field[1]), int(field[2])
    written = (1 << width) - 1 << start
    value = int(instruction.operands[1], 0) << start & written
    if value & _ROUNDING or written & ~(_ROUNDING | _SUBNORMALS | _FP16_OVFL):
        raise Unsupported("a rounding mode other than nearest even, or another change to the MODE register")
    if not written & _FP16_OVFL:
        return None
    return lambda waves: waves.set_scalar(_SATURATION, np.uint32(value & _FP16_OVFL))


define("s_setreg_imm32_b32", "salu", _build_set)
define("s_denorm_mode", "salu", lambda instruction, arch: None)
