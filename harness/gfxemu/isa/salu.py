"""Scalar opcodes."""

import operator
from functools import partial

import numpy as np

from gfxemu.arch import Arch
from gfxemu.instruction import EXEC, Instruction, parse_register
from gfxemu.isa.forms import Function, build_scalar, scalar
from gfxemu.isa.operands import U32, U64, reader, writer
from gfxemu.isa.table import define
from gfxemu.waves import Step, Value, Waves


def _nonzero(function: Function) -> Function:
    """Also give SCC, as whether the result is not zero."""

    def with_condition(*values: Value) -> tuple[Value, Value]:
        result = function(*values)
        return result, result != 0

    return with_condition


def _carry(total: Value) -> tuple[Value, Value]:
    return total.astype(U32), total > 0xFFFFFFFF


def _overflow(total: Value) -> tuple[Value, Value]:
    result = total.astype(np.int32)
    return result, result != total


def _field(a: Value, control: Value) -> Value:
    bits = 8 * a.dtype.itemsize
    start = (control & bits - 1).astype(a.dtype)
    width = np.minimum(((control >> 16) & 127).astype(a.dtype), bits - start)
    return np.where(width == 0, a.dtype.type(0), (a << bits - start - width) >> bits - width)[()]


def _build_logic(function: Function, bits: int, sets_scc: bool, instruction: Instruction, arch: Arch) -> Step:
    """A bitwise opcode, which works on booleans directly when a source holds a lane mask."""
    count = len(instruction.operands) - 1

    def build(kind: str, body: Function) -> Step:
        signature = f"{kind} {'scc' if sets_scc else ''} <- {f'{kind} ' * count}"
        return build_scalar(signature, body, instruction, arch)

    on_numbers = build(f"u{bits}", _nonzero(function) if sets_scc else function)
    sources = [found.index for text in instruction.operands[1:] if (found := parse_register(text))]
    if bits != arch.wave_size or not sources:
        return on_numbers
    on_lanes = build("mask", (lambda *lanes: (function(*lanes),) * 2) if sets_scc else function)
    first, last = sources[0], sources[-1]
    return lambda waves: (on_lanes if waves.holds_mask(first) or waves.holds_mask(last) else on_numbers)(
        waves
    )


def _build_saveexec(function: Function, instruction: Instruction, arch: Arch) -> Step:
    save, source = writer(instruction.operands[0], "mask"), reader(instruction.operands[1], "mask")

    def step(waves: Waves) -> None:
        before = waves.mask(EXEC)
        after = function(source(waves), before)
        save(waves, before)
        waves.set_mask(EXEC, after)
        waves.set_condition(after)

    return step


_LOGIC: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2 and_not1": lambda a, b: a & ~b,
    "orn2 or_not1": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
for _bits in (32, 64):
    _u, _i = f"u{_bits}", f"i{_bits}"
    for _names, _function in _LOGIC.items():
        for _name in _names.split():
            define(f"s_{_name}_b{_bits}", "salu", partial(_build_logic, _function, _bits, True))
            define(f"s_{_name}_saveexec_b{_bits}", "salu", partial(_build_saveexec, _function))
    define(f"s_not_b{_bits}", "salu", partial(_build_logic, operator.invert, _bits, True))
    define(f"s_mov_b{_bits}", "salu", partial(_build_logic, lambda a: a, _bits, False))
    scalar(f"s_cselect_b{_bits}", f"{_u} <- {_u} {_u} scc", lambda a, b, pick: np.where(pick, a, b)[()])
    scalar(f"s_lshl_b{_bits}", f"{_u} scc <- {_u} u32", _nonzero(lambda a, b, n=_bits: a << (b & n - 1)))
    scalar(f"s_lshr_b{_bits}", f"{_u} scc <- {_u} u32", _nonzero(lambda a, b, n=_bits: a >> (b & n - 1)))
    scalar(f"s_ashr_i{_bits}", f"{_i} scc <- {_i} i32", _nonzero(lambda a, b, n=_bits: a >> (b & n - 1)))
    scalar(f"s_bfe_{_u}", f"{_u} scc <- {_u} u32", _nonzero(_field))
    scalar(f"s_bfe_{_i}", f"{_i} scc <- {_i} u32", _nonzero(_field))
    scalar(f"s_bitcmp0_b{_bits}", f"scc <- {_u} u32", lambda a, b, n=_bits: (a >> (b & n - 1)) & 1 == 0)
    scalar(f"s_bitcmp1_b{_bits}", f"scc <- {_u} u32", lambda a, b, n=_bits: (a >> (b & n - 1)) & 1 == 1)

scalar("s_movk_i32", "i32 <- k16", lambda a: a)
scalar("s_add_u32", "u32 scc <- u32 u32", lambda a, b: _carry(a.astype(U64) + b))
scalar("s_addc_u32", "u32 scc <- u32 u32 scc", lambda a, b, c: _carry(a.astype(U64) + b + c))
scalar("s_sub_u32", "u32 scc <- u32 u32", lambda a, b: (a - b, a < b))
scalar("s_subb_u32", "u32 scc <- u32 u32 scc", lambda a, b, c: _carry(a.astype(U64) - b - c))
scalar("s_add_i32", "i32 scc <- i32 i32", lambda a, b: _overflow(a.astype(np.int64) + b))
scalar("s_addk_i32", "i32 scc <- dst k16", lambda a, b: _overflow(a.astype(np.int64) + b))
scalar("s_sub_i32", "i32 scc <- i32 i32", lambda a, b: _overflow(a.astype(np.int64) - b))
scalar("s_mul_i32", "u32 <- u32 u32", operator.mul)
scalar("s_mulk_i32", "i32 <- dst k16", operator.mul)
scalar("s_mul_hi_u32", "u32 <- u32 u32", lambda a, b: ((a.astype(U64) * b) >> 32).astype(U32))
scalar("s_mul_hi_i32", "i32 <- i32 i32", lambda a, b: ((a.astype(np.int64) * b) >> 32).astype(np.int32))
scalar("s_abs_i32", "i32 scc <- i32", _nonzero(np.abs))
scalar("s_sext_i32_i16", "i32 <- i32", lambda a: (a << 16) >> 16)
scalar("s_sext_i32_i8", "i32 <- i32", lambda a: (a << 24) >> 24)
for _shift in (1, 2, 3, 4):
    scalar(
        f"s_lshl{_shift}_add_u32",
        "u32 scc <- u32 u32",
        lambda a, b, n=_shift: _carry((a.astype(U64) << n) + b),
    )

_TESTS = {
    "eq": operator.eq,
    "lg": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
for _kind in ("u32", "i32"):
    scalar(f"s_min_{_kind}", f"{_kind} scc <- {_kind} {_kind}", lambda a, b: (np.minimum(a, b), a < b))
    scalar(f"s_max_{_kind}", f"{_kind} scc <- {_kind} {_kind}", lambda a, b: (np.maximum(a, b), a > b))
    for _name, _test in _TESTS.items():
        scalar(f"s_cmp_{_name}_{_kind}", f"scc <- {_kind} {_kind}", _test)
        scalar(f"s_cmpk_{_name}_{_kind}", f"scc <- {_kind} {'k16' if _kind == 'i32' else 'u32'}", _test)
scalar("s_cmp_eq_u64", "scc <- u64 u64", operator.eq)
scalar("s_cmp_lg_u64", "scc <- u64 u64", operator.ne)
