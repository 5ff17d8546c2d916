"""A scatter-add in which a wave first adds up its duplicates. The lowest lane of each set does the atomic."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["count", "o_r", "i_r", "s_r"])
def _scatter(Out, Index, Src, count, o_r, i_r, s_r, WAVE: tl.constexpr):
    lane = tl.arange(0, WAVE)
    at = tl.program_id(0).to(tl.int64) * WAVE + lane
    index = tl.load(Index + at * i_r, mask=at < count, other=-1).to(tl.int64)
    value = tl.load(Src + at * s_r, mask=at < count, other=0.0)
    same = index[:, None] == index[None, :]
    total = tl.sum(tl.where(same, value[None, :], 0.0), axis=1)
    bit = tl.full((WAVE,), 1, tl.uint64) << lane.to(tl.uint64)
    peers = tl.sum(tl.where(same, bit[None, :], 0), axis=1)
    leads = (peers & (bit - 1)) == 0
    tl.atomic_add(Out + index * o_r, total, mask=leads & (at < count), sem="relaxed")


def atomic(out, index, src):
    if src.dtype != torch.float32 or src.ndim != 1:
        raise NotImplementedError("only fp32 vectors")
    wave = triton.runtime.driver.active.get_current_target().warp_size
    if count := len(src):
        strides = (*out.stride(), *index.stride(), *src.stride())
        _scatter[(triton.cdiv(count, wave),)](out, index, src, count, *strides, wave, num_warps=1)
