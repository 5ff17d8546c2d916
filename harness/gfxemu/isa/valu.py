"""Lane-by-lane vector opcodes."""

import operator

import numpy as np

from gfxemu.arch import Arch
from gfxemu.instruction import Instruction
from gfxemu.isa.forms import packed, packed_half, vector
from gfxemu.isa.operands import U16, U32, U64, join, register
from gfxemu.isa.table import decode, define
from gfxemu.waves import Step, Value, Waves

I32, I64, F16, F32, F64 = np.int32, np.int64, np.float16, np.float32, np.float64
U1, U2, U3 = "u32 <- u32", "u32 <- u32 u32", "u32 <- u32 u32 u32"


def _add_carry(a: Value, b: Value, carry: Value = np.False_) -> tuple[Value, Value]:
    total = a.astype(U64) + b + carry
    return total.astype(U32), total > 0xFFFFFFFF


def _sub_borrow(a: Value, b: Value, borrow: Value = np.False_) -> tuple[Value, Value]:
    total = a.astype(I64) - b - borrow
    return total.astype(U32), total < 0


def _signed_field(a: Value, start: Value, width: Value) -> Value:
    width = width & 31
    sign = (I32(1) << width) >> 1
    return (((a >> (start & 31)) & ((I32(1) << width) - 1)) ^ sign) - sign


def _reverse_bits(a: Value) -> Value:
    for shift, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F), (8, 0x00FF00FF), (16, 0xFFFF)):
        a = ((a & mask) << shift) | ((a >> shift) & mask)
    return a


def _permute(a: Value, b: Value, selectors: Value) -> Value:
    both = join(b, a)
    result = np.uint32(0)
    for shift in (0, 8, 16, 24):
        pick = (selectors >> shift) & 0xFF
        byte = (both >> (pick & 7) * 8).astype(U32) & 0xFF
        if np.count_nonzero(pick > 7):
            sign = ((both >> (pick & 3) * 16 + 15) & 1).astype(U32) * 0xFF
            byte = np.select([pick < 8, pick < 12, pick == 12], [byte, sign, np.uint32(0)], np.uint32(0xFF))
        result = result | (byte << shift)
    return result


def _mad_u64(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    total = a.astype(U64) * b + c
    return total, total < c


def _mad_i64(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    product = a.astype(I64) * b
    total = product + c
    return total, np.where((product ^ c) < 0, total < 0, c < 0)


def _low24(a: Value) -> Value:
    return (a << 8) >> 8


def _fma(a: Value, b: Value, c: Value) -> Value:
    return (a.astype(F64) * b + c).astype(a.dtype)


def _to_integer(a: Value, dtype: type) -> Value:
    limits = np.iinfo(dtype)
    return np.clip(np.nan_to_num(a.astype(F64)), limits.min, limits.max).astype(dtype)


vector("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", U1, lambda a: a)
vector("v_mov_b64", "u64 <- u64", lambda a: a)
vector("v_mov_b16", "u16 <- u16", lambda a: a)
vector("v_cndmask_b32", "u32 <- u32 u32 mask", lambda a, b, pick: np.where(pick, b, a))
vector("v_cndmask_b16", "u16 <- u16 u16 mask", lambda a, b, pick: np.where(pick, b, a))
vector("v_not_b32", U1, operator.invert)
vector("v_bfrev_b32", U1, _reverse_bits)
vector("v_and_b32", U2, operator.and_)
vector("v_or_b32", U2, operator.or_)
vector("v_xor_b32", U2, operator.xor)
vector("v_or3_b32", U3, lambda a, b, c: a | b | c)
vector("v_xor3_b32", U3, lambda a, b, c: a ^ b ^ c)
vector("v_and_or_b32", U3, lambda a, b, c: a & b | c)
vector("v_bfi_b32", U3, lambda a, b, c: a & b | ~a & c)
vector("v_xad_u32", U3, lambda a, b, c: (a ^ b) + c)
vector("v_perm_b32", U3, _permute)
vector("v_alignbit_b32", U3, lambda a, b, c: (join(b, a) >> (c & 31)).astype(U32))
vector("v_bfe_u32", U3, lambda a, b, c: (a >> (b & 31)) & ((np.uint32(1) << (c & 31)) - 1))
vector("v_bfe_i32", "i32 <- i32 i32 i32", _signed_field)
vector("v_lshlrev_b32", U2, lambda a, b: b << (a & 31))
vector("v_lshrrev_b32", U2, lambda a, b: b >> (a & 31))
vector("v_ashrrev_i32", "i32 <- i32 i32", lambda a, b: b >> (a & 31))
vector("v_lshlrev_b16", "u16 <- u16 u16", lambda a, b: b << (a & 15))
vector("v_lshrrev_b16", "u16 <- u16 u16", lambda a, b: b >> (a & 15))
vector("v_lshlrev_b64", "u64 <- u32 u64", lambda a, b: b << (a & 63))
vector("v_lshrrev_b64", "u64 <- u32 u64", lambda a, b: b >> (a & 63))
vector("v_ashrrev_i64", "i64 <- i32 i64", lambda a, b: b >> (a & 63))
vector("v_lshl_add_u32", U3, lambda a, b, c: (a << (b & 31)) + c)
vector("v_lshl_add_u64", "u64 <- u64 u32 u64", lambda a, b, c: (a << (b & 7)) + c)
vector("v_lshl_or_b32", U3, lambda a, b, c: (a << (b & 31)) | c)
vector("v_add_lshl_u32", U3, lambda a, b, c: (a + b) << (c & 31))

vector("v_add_u32 v_add_nc_u32", U2, operator.add, saturating=lambda a, b: a + np.minimum(b, ~a))
vector("v_sub_u32 v_sub_nc_u32", U2, operator.sub, saturating=lambda a, b: a - np.minimum(a, b))
vector("v_subrev_u32 v_subrev_nc_u32", U2, lambda a, b: b - a)
vector("v_add3_u32", U3, lambda a, b, c: a + b + c)
vector("v_add_co_u32", "u32 mask <- u32 u32", _add_carry)
vector("v_addc_co_u32 v_add_co_ci_u32", "u32 mask <- u32 u32 mask", _add_carry)
vector("v_sub_co_u32", "u32 mask <- u32 u32", _sub_borrow)
vector("v_subb_co_u32 v_sub_co_ci_u32", "u32 mask <- u32 u32 mask", _sub_borrow)
vector("v_subrev_co_u32", "u32 mask <- u32 u32", lambda a, b: _sub_borrow(b, a))
vector(
    "v_subbrev_co_u32 v_subrev_co_ci_u32", "u32 mask <- u32 u32 mask", lambda a, b, c: _sub_borrow(b, a, c)
)
vector("v_mul_lo_u32", U2, operator.mul)
vector("v_mul_hi_u32", U2, lambda a, b: ((a.astype(U64) * b) >> 32).astype(U32))
vector("v_mul_hi_i32", "i32 <- i32 i32", lambda a, b: ((a.astype(I64) * b) >> 32).astype(I32))
vector("v_mad_u64_u32", "u64 mask <- u32 u32 u64", _mad_u64)
vector("v_mad_i64_i32", "i64 mask <- i32 i32 i64", _mad_i64)
for _kind in ("u32", "i32"):
    _two = f"{_kind} <- {_kind} {_kind}"
    vector(f"v_mul_{_kind}_{_kind[0]}24", _two, lambda a, b: _low24(a) * _low24(b))
    vector(f"v_mad_{_kind}_{_kind[0]}24", f"{_two} {_kind}", lambda a, b, c: _low24(a) * _low24(b) + c)
    vector(f"v_min_{_kind}", _two, np.minimum)
    vector(f"v_max_{_kind}", _two, np.maximum)

for _kind in ("f16", "f32"):
    _two = f"{_kind} <- {_kind} {_kind}"
    vector(f"v_add_{_kind}", _two, operator.add)
    vector(f"v_sub_{_kind}", _two, operator.sub)
    vector(f"v_mul_{_kind}", _two, operator.mul)
    vector(f"v_min_{_kind}", _two, np.fmin)
    vector(f"v_max_{_kind}", _two, np.fmax)
    vector(f"v_fma_{_kind}", f"{_two} {_kind}", _fma, keeps_high=True)
    vector(f"v_fmac_{_kind}", f"{_two} dst", _fma)
    packed(f"v_pk_add_{_kind}", _two, operator.add)
    packed(f"v_pk_mul_{_kind}", _two, operator.mul)
    packed(f"v_pk_fma_{_kind}", f"{_two} {_kind}", _fma)
vector("v_fmamk_f32 v_fmaak_f32", "f32 <- f32 f32 f32", _fma)
vector("v_rcp_f32 v_rcp_iflag_f32", "f32 <- f32", lambda a: F32(1) / a)
vector("v_trunc_f32", "f32 <- f32", np.trunc)
vector("v_cvt_f16_f32", "f16 <- f32", lambda a: a.astype(F16))
vector("v_cvt_f32_f16", "f32 <- f16", lambda a: a.astype(F32))
vector("v_cvt_f32_u32", "f32 <- u32", lambda a: a.astype(F32))
vector("v_cvt_f32_i32", "f32 <- i32", lambda a: a.astype(F32))
vector("v_cvt_u32_f32", "u32 <- f32", lambda a: _to_integer(a, np.uint32))
vector("v_cvt_i32_f32", "i32 <- f32", lambda a: _to_integer(a, I32))
vector("v_pack_b32_f16", "u32 <- f16 f16", lambda a, b: (b.view(U16).astype(U32) << 16) | a.view(U16))

_ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge, "eq": operator.eq}
_INTEGER_TESTS = {**_ORDERS, "ne": operator.ne}
_FLOAT_TESTS = {
    **_ORDERS,
    **{f"n{name}": lambda a, b, test=test: ~test(a, b) for name, test in _ORDERS.items()},
    "lg": lambda a, b: (a < b) | (a > b),
    "nlg": lambda a, b: ~((a < b) | (a > b)),
    "o": lambda a, b: (a == a) & (b == b),
    "u": lambda a, b: (a != a) | (b != b),
}
for _kind in ("u16", "i16", "f16", "u32", "i32", "f32", "u64", "i64", "f64"):
    for _name, _test in (_FLOAT_TESTS if _kind[0] == "f" else _INTEGER_TESTS).items():
        vector(f"v_cmp_{_name}_{_kind}", f"mask <- {_kind} {_kind}", _test)
        vector(f"v_cmpx_{_name}_{_kind}", f"exec <- {_kind} {_kind}", _test)


def _build_packed_move(instruction: Instruction, arch: Arch) -> Step:
    target, *operands = instruction.operands
    index = register(target).index
    halves = instruction.numbers("op_sel", 2)
    low, high = (packed_half(text, "u32", half) for text, half in zip(operands, halves, strict=True))

    def step(waves: Waves) -> None:
        first, second = low(waves), high(waves)
        waves.set_vector(index, first)
        waves.set_vector(index + 1, second)

    return step


def _build_dual(instruction: Instruction, arch: Arch) -> Step:
    """Both halves read the registers as they were before either wrote."""
    halves = [decode(text.replace("v_dual_", "v_"), arch.name) for text in instruction.operands]
    first, second = (half.step for half in halves)
    assert first is not None and second is not None
    index = register(halves[0].instruction.operands[0]).index

    def step(waves: Waves) -> None:
        before = waves.v[index]
        first(waves)
        after, waves.v[index] = waves.v[index], before
        second(waves)
        waves.v[index] = after

    return step


define("v_pk_mov_b32", "valu", _build_packed_move, ["op_sel", "op_sel_hi"])
define("v_dual", "valu", _build_dual)
