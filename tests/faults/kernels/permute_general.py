"""A strided copy of up to four axes, with conversion: each element finds its own two offsets."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float32,)
RANKS = (4,)
BLOCK = 256


@triton.jit
def _copy(Dst, Src, size, n1, n2, n3, d0, d1, d2, d3, s0, s1, s2, s3, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    i3 = (at % n3).to(tl.int64)
    i2 = (at // n3 % n2).to(tl.int64)
    i1 = (at // n3 // n2 % n1).to(tl.int64)
    i0 = (at // n3 // n2 // n1).to(tl.int64)
    value = tl.load(Src + i0 * s0 + i1 * s1 + i2 * s2 + i3 * s3, mask=at < size)
    value = value.to(Dst.dtype.element_ty)
    tl.store(Dst + i0 * d0 + i1 * d1 + i2 * d2 + i3 * d3, value, mask=at < size)


def permute(dst, src):
    if src.dtype not in DTYPES or src.ndim not in RANKS or src.numel() >= 2**31 - BLOCK:
        raise NotImplementedError("unsupported dtype, rank or size")
    if src.numel() == 0:
        return
    lead = (None,) * (4 - src.ndim)
    dst, src = dst[lead], src[lead]
    grid = (triton.cdiv(src.numel(), BLOCK),)
    _copy[grid](dst, src, src.numel(), *src.shape[1:], *dst.stride(), *src.stride(), BLOCK)
