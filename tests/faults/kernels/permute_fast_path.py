"""A copy of three axes with two fast paths: a flat copy of 32-bit words, and the tiled 0-2-1 transpose."""

import torch
import triton
import triton.language as tl

TILE = 32
BLOCK = 256


@triton.jit
def _flat(Dst, Src, words, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Dst + at, tl.load(Src + at, mask=at < words), mask=at < words)


@triton.jit
def _transpose(Dst, Src, N, K, TILE: tl.constexpr):
    tiles_n, tiles_k = tl.cdiv(N, TILE), tl.cdiv(K, TILE)
    base = (tl.program_id(0) // (tiles_n * tiles_k)).to(tl.int64) * N * K
    n = (tl.program_id(0) // tiles_k % tiles_n * TILE + tl.arange(0, TILE)).to(tl.int64)[:, None]
    k = (tl.program_id(0) % tiles_k * TILE + tl.arange(0, TILE)).to(tl.int64)[None, :]
    inside = (n < N) & (k < K)
    tile = tl.load(Src + base + k * N + n, mask=inside)
    tl.store(Dst + base + n * K + k, tile, mask=inside)


@triton.jit(do_not_specialize=["size", "N", "K", "d0", "d1", "d2", "s0", "s1", "s2"])
def _strided(Dst, Src, size, N, K, d0, d1, d2, s0, s1, s2, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    b, n, k = at // K // N, at // K % N, at % K
    value = tl.load(Src + b * s0 + n * s1 + k * s2, mask=at < size)
    tl.store(Dst + b * d0 + n * d1 + k * d2, value, mask=at < size)


def _is_words(tensor):
    return tensor.is_contiguous() and tensor.numel() % 2 == 0 and tensor.storage_offset() % 2 == 0


def permute(dst, src):
    if src.dtype != torch.float16 or src.ndim != 3:
        raise NotImplementedError("only fp16 sources of three axes")
    (batch, n, k), size = src.shape, src.numel()
    if size == 0:
        return
    if dst.dtype == src.dtype and _is_words(dst) and _is_words(src):
        words = [tensor.view(-1)[: size // 2 * 2].view(torch.int32) for tensor in (dst, src)]
        _flat[(triton.cdiv(size // 2, BLOCK),)](*words, size // 2, BLOCK)
    elif dst.is_contiguous() and src.stride() == (n * k, 1, n):
        _transpose[(batch * triton.cdiv(n, TILE) * triton.cdiv(k, TILE),)](dst, src, n, k, TILE)
    else:
        _strided[(triton.cdiv(size, BLOCK),)](dst, src, size, n, k, *dst.stride(), *src.stride(), BLOCK)
