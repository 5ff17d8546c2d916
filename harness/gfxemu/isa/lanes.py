"""Opcodes that move values between lanes."""

import numpy as np

from gfxemu.arch import Arch
from gfxemu.instruction import EXEC, Instruction
from gfxemu.isa.operands import reader, register, writer
from gfxemu.isa.table import define
from gfxemu.waves import Step, Value, Waves, every


def gather_lanes(value: Value, origin: Value) -> Value:
    """The value that lane `origin` of the same wave holds."""
    if value.ndim == 0 or value.shape[2] == 1:
        return value
    if origin.ndim == 0:
        return value[:, :, int(origin), None]
    return np.take_along_axis(value, origin.astype(np.intp), axis=2)


def _uniform(value: Value) -> Value:
    """A plain scalar if all waves agree, which keeps later scalar work quick."""
    first = value.flat[0]
    return first if every(value == first) else value


def _build_readfirstlane(instruction: Instruction, arch: Arch) -> Step:
    write, read = writer(instruction.operands[0], "u32"), reader(instruction.operands[1], "u32")

    def step(waves: Waves) -> None:
        lanes = waves.mask(EXEC)
        first = lanes.argmax(axis=2, keepdims=True) if lanes.ndim else np.intp(0)
        write(waves, _uniform(gather_lanes(read(waves), first)))

    return step


def _build_readlane(instruction: Instruction, arch: Arch) -> Step:
    write = writer(instruction.operands[0], "u32")
    read, lane = (reader(text, "u32") for text in instruction.operands[1:])
    return lambda waves: write(waves, _uniform(gather_lanes(read(waves), lane(waves) % arch.wave_size)))


def _build_writelane(instruction: Instruction, arch: Arch) -> Step:
    index = register(instruction.operands[0]).index
    read, lane = (reader(text, "u32") for text in instruction.operands[1:])
    lanes = np.arange(arch.wave_size).reshape(1, 1, -1)

    def step(waves: Waves) -> None:
        chosen = lanes == lane(waves) % arch.wave_size
        if waves.only_waves is not None:
            chosen = chosen & waves.only_waves
        waves.v[index] = np.where(chosen, read(waves), waves.v[index])

    return step


def _build_bpermute(instruction: Instruction, arch: Arch) -> Step:
    write = writer(instruction.operands[0], "u32")
    address, read = (reader(text, "u32") for text in instruction.operands[1:])
    offset = instruction.number("offset")

    def step(waves: Waves) -> None:
        value = read(waves)
        if waves.only_lanes is not None:
            value = value * waves.only_lanes
        write(waves, gather_lanes(value, ((address(waves) + offset) >> 2) % arch.wave_size))

    return step


define("v_readfirstlane_b32", "valu", _build_readfirstlane)
define("v_readlane_b32", "valu", _build_readlane)
define("v_writelane_b32", "valu", _build_writelane)
define("ds_bpermute_b32", "lds", _build_bpermute, ["offset"])
