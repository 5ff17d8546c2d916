"""A bf16 scatter-add that sums in a few fp32 copies of the output, and rounds once when it folds them in."""

import torch
import triton
import triton.language as tl

BLOCK = 256
COPIES = 2


@triton.jit(do_not_specialize=["count", "bins"])
def _scatter(Sums, Index, Src, count, bins, i_r, s_r, BLOCK: tl.constexpr, COPIES: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    index = tl.load(Index + at * i_r, mask=at < count)
    value = tl.load(Src + at * s_r, mask=at < count).to(tl.float32)
    tl.atomic_add(Sums + tl.program_id(0) % COPIES * bins + index, value, mask=at < count, sem="relaxed")


@triton.jit(do_not_specialize=["bins"])
def _fold(Out, Sums, bins, o_r, BLOCK: tl.constexpr, COPIES: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(Out + at * o_r, mask=at < bins).to(tl.float32)
    for copy in tl.static_range(COPIES):
        total += tl.load(Sums + copy * bins + at, mask=at < bins)
    tl.store(Out + at * o_r, total, mask=at < bins)


def atomic(out, index, src):
    if src.dtype != torch.bfloat16 or src.ndim != 1:
        raise NotImplementedError("only bf16 vectors")
    count, bins = len(src), len(out)
    if count == 0:
        return
    sums = torch.zeros((COPIES, bins), dtype=torch.float32, device=out.device)
    strides = (*index.stride(), *src.stride())
    _scatter[(triton.cdiv(count, BLOCK),)](sums, index, src, count, bins, *strides, BLOCK, COPIES)
    _fold[(triton.cdiv(bins, BLOCK),)](out, sums, bins, *out.stride(), BLOCK, COPIES)
