"""A tiled GEMM for any strides: one workgroup for each tile of each matrix, in groups of rows."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.bfloat16,)
RANKS = (3,)
TILES = {"BM": 32, "BN": 32, "BK": 32, "GROUP": 4, "num_warps": 2, "num_stages": 1}


@triton.jit
def _matmul(
    C, A, B, M, N, K, c_b, c_m, c_n, a_b, a_m, a_k, b_b, b_k, b_n,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    tiles_m, tiles_n = tl.cdiv(M, BM), tl.cdiv(N, BN)
    batch = (tl.program_id(0) // (tiles_m * tiles_n)).to(tl.int64)
    tile = tl.program_id(0) % (tiles_m * tiles_n)
    first = tile // (GROUP * tiles_n) * GROUP
    height = tl.minimum(tiles_m - first, GROUP)
    place = tile % (GROUP * tiles_n)
    m = ((first + place % height) * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    n = (place // height * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
    A += batch * a_b + m * a_m
    B += batch * b_b + n * b_n
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = (start + tl.arange(0, BK)).to(tl.int64)
        a = tl.load(A + k[None, :] * a_k, mask=(m < M) & (k[None, :] < K), other=0.0)
        b = tl.load(B + k[:, None] * b_k, mask=(n < N) & (k[:, None] < K), other=0.0)
        acc = tl.dot(a, b, acc, input_precision="ieee")
    tl.store(C + batch * c_b + m * c_m + n * c_n, acc, mask=(m < M) & (n < N))


def gemm(out, a, b):
    if a.dtype not in DTYPES or a.ndim not in RANKS:
        raise NotImplementedError("unsupported dtype or rank")
    if a.ndim == 2:
        out, a, b = out[None], a[None], b[None]
    (batch, m, k), n = a.shape, b.shape[2]
    if out.numel() == 0:
        return
    grid = (batch * triton.cdiv(m, TILES["BM"]) * triton.cdiv(n, TILES["BN"]),)
    _matmul[grid](out, a, b, m, n, k, *out.stride(), *a.stride(), *b.stride(), **TILES)
