"""Matrix opcodes: MFMA on CDNA and WMMA on RDNA."""

from functools import partial

import numpy as np

from gfxemu.arch import Arch
from gfxemu.instruction import Instruction, parse_register
from gfxemu.isa.operands import U16, U32, constant, read_block, register, write_block
from gfxemu.isa.table import define
from gfxemu.waves import Step, Value, Waves


def _elements(block: Value, kind: str) -> Value:
    """Registers as float32, with a lane's elements on the last axis."""
    if kind == "f16":
        return block.view(np.float16).astype(np.float32)
    if kind == "bf16":
        return (block.view(U16).astype(U32) << 16).view(np.float32)
    return (block & np.uint32(0xFFFFE000) if kind == "xf32" else block).view(np.float32)


def _mfma(size: int, a: Value, b: Value) -> Value:
    groups, waves, _, depth = a.shape
    parts = 64 // size
    a = a.reshape(groups, waves, parts, size, depth).transpose(0, 1, 3, 2, 4).reshape(groups, waves, size, -1)
    b = b.reshape(groups, waves, parts, size, depth).transpose(0, 1, 2, 4, 3).reshape(groups, waves, -1, size)
    product = (a @ b).reshape(groups, waves, -1, parts, 4, size)
    return product.transpose(2, 4, 0, 1, 3, 5).reshape(-1, groups, waves, 64)


def _wmma(size: int, a: Value, b: Value) -> Value:
    product = a[:, :, :size] @ b[:, :, :size].swapaxes(2, 3)
    return np.ascontiguousarray(product.reshape(*a.shape[:2], 8, 32).transpose(2, 0, 1, 3))


def _build(size: int, kind: str, instruction: Instruction, arch: Arch) -> Step:
    target, a, b = (register(text) for text in instruction.operands[:3])
    c = parse_register(instruction.operands[3])
    start = constant(instruction.operands[3], "f32") if c is None else None
    multiply = {"mfma": _mfma, "wmma": _wmma}[arch.matrix_unit]

    def step(waves: Waves) -> None:
        total = multiply(size, _elements(read_block(waves, a), kind), _elements(read_block(waves, b), kind))
        for position, row in enumerate(total):
            row += start if c is None else waves.v[c.index + position].view(np.float32)
        write_block(waves, target, total.view(U32))

    return step


for _names, _size, _kind in (
    ("v_mfma_f32_32x32x8f16 v_mfma_f32_32x32x8_f16", 32, "f16"),
    ("v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x16_f16 v_wmma_f32_16x16x16_f16", 16, "f16"),
    ("v_mfma_f32_32x32x8bf16_1k v_mfma_f32_32x32x8_bf16", 32, "bf16"),
    ("v_mfma_f32_16x16x16bf16_1k v_mfma_f32_16x16x16_bf16 v_wmma_f32_16x16x16_bf16", 16, "bf16"),
    ("v_mfma_f32_32x32x2f32 v_mfma_f32_32x32x2_f32", 32, "f32"),
    ("v_mfma_f32_16x16x4f32 v_mfma_f32_16x16x4_f32", 16, "f32"),
    ("v_mfma_f32_32x32x4_xf32", 32, "xf32"),
    ("v_mfma_f32_16x16x8_xf32", 16, "xf32"),
):
    define(_names, "matrix", partial(_build, _size, _kind))
