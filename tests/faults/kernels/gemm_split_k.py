"""Split-K in two passes, through a workspace that the caller provides or that is kept between calls."""

import torch
import triton
import triton.language as tl

BM = BN = BK = 16
MOST_SPLITS = 4
_kept = {}


@triton.jit
def _partial_sums(
    P, A, B, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):  # fmt: skip
    tiles_n, split = tl.cdiv(N, BN), tl.program_id(1)
    m = (tl.program_id(0) // tiles_n * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    n = (tl.program_id(0) % tiles_n * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
    share = tl.cdiv(tl.cdiv(K, BK), tl.num_programs(1)) * BK
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(split * share, tl.minimum(split * share + share, K), BK):
        k = (start + tl.arange(0, BK)).to(tl.int64)
        a = tl.load(A + m * a_m + k[None, :] * a_k, mask=(m < M) & (k[None, :] < K), other=0.0)
        b = tl.load(B + n * b_n + k[:, None] * b_k, mask=(n < N) & (k[:, None] < K), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")
    tl.store(P + (split * M + m) * N + n, acc, mask=(m < M) & (n < N))


@triton.jit(do_not_specialize=["size", "N", "splits", "c_m", "c_n"])
def _add_splits(C, P, size, N, splits, c_m, c_n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for _ in range(splits):
        total += tl.load(P + at, mask=at < size)
        P += size
    tl.store(C + at // N * c_m + at % N * c_n, total, mask=at < size)


def _splits(a):
    return max(1, min(MOST_SPLITS, triton.cdiv(a.shape[-1], 2 * BK)))


def workspace_size(out, a, b):
    return 4 * _splits(a) * out.numel()


def _own_workspace(size, device):
    if device not in _kept or len(_kept[device]) < size:
        _kept[device] = torch.empty(size, dtype=torch.uint8, device=device)
    return _kept[device]


def gemm(out, a, b, workspace=None):
    if a.dtype != torch.float32 or a.ndim != 2:
        raise NotImplementedError("only fp32 matrices")
    (m, k), n = a.shape, b.shape[1]
    if out.numel() == 0:
        return
    if workspace is None:
        workspace = _own_workspace(workspace_size(out, a, b), a.device)
    partial = workspace.view(torch.float32)
    grid = (triton.cdiv(m, BM) * triton.cdiv(n, BN), _splits(a))
    _partial_sums[grid](partial, a, b, m, n, k, *a.stride(), *b.stride(), BM, BN, BK, num_warps=1)
    _add_splits[(triton.cdiv(m * n, 256),)](out, partial, m * n, n, _splits(a), *out.stride(), 256)
