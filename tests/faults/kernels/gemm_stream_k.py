"""Stream-K: one workgroup on each compute unit takes an equal share of all the K steps.

A workgroup that starts inside a tile parks its sums and raises its flag. The one that has the tile's
first step collects them and lowers the flags, so the workspace is ready for the next call.
"""

import functools

import torch
import triton
import triton.language as tl

BM = BN = BK = 32


@triton.jit
def _first_step(pid, total):
    share, spare = total // tl.num_programs(0), total % tl.num_programs(0)
    return pid * share + tl.minimum(pid, spare)


@triton.jit
def _stream_k(
    C, A, B, Parked, Flags, M, N, K, c_m, c_n, a_m, a_k, b_k, b_n,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    pid = tl.program_id(0)
    tiles_n, steps = tl.cdiv(N, BN), tl.cdiv(K, BK)
    total = tl.cdiv(M, BM) * tiles_n * steps
    cell = tl.arange(0, BM)[:, None] * BN + tl.arange(0, BN)[None, :]
    step, last = _first_step(pid, total), _first_step(pid + 1, total)
    while step < last:
        tile = step // steps
        tile_end = (tile + 1) * steps
        stop = tl.minimum(tile_end, last)
        m = (tile // tiles_n * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
        n = (tile % tiles_n * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
        acc = tl.zeros((BM, BN), tl.float32)
        for each in range(step, stop):
            k = (each % steps * BK + tl.arange(0, BK)).to(tl.int64)
            a = tl.load(A + m * a_m + k[None, :] * a_k, mask=(m < M) & (k[None, :] < K), other=0.0)
            b = tl.load(B + n * b_n + k[:, None] * b_k, mask=(n < N) & (k[:, None] < K), other=0.0)
            acc = tl.dot(a, b, acc)
        if step % steps != 0:
            tl.store(Parked + pid * BM * BN + cell, acc)
            tl.debug_barrier()
            tl.atomic_xchg(Flags + pid, 1)
        else:
            peer = pid + 1
            while _first_step(peer, total) < tile_end:
                while tl.atomic_cas(Flags + peer, 1, 0) != 1:
                    pass
                acc += tl.load(Parked + peer * BM * BN + cell, volatile=True)
                peer += 1
            tl.store(C + m * c_m + n * c_n, acc, mask=(m < M) & (n < N))
        step = stop


@functools.cache
def _workspace(device, units):
    parked = torch.empty(units * BM * BN, dtype=torch.float32, device=device)
    flags = torch.zeros(units, dtype=torch.int32, device=device)
    return parked, flags


def gemm(out, a, b):
    if a.dtype != torch.float16 or a.ndim != 2:
        raise NotImplementedError("only fp16 matrices")
    (m, k), n = a.shape, b.shape[1]
    total = triton.cdiv(m, BM) * triton.cdiv(n, BN) * triton.cdiv(k, BK)
    if total == 0:
        out.zero_()
        return
    driver = triton.runtime.driver.active
    units = driver.utils.get_device_properties(driver.get_current_device())["multiprocessor_count"]
    strides = (*out.stride(), *a.stride(), *b.stride())
    _stream_k[(min(units, total),)](
        out, a, b, *_workspace(a.device, units), m, n, k, *strides, BM, BN, BK, num_warps=2, num_stages=1
    )
