"""An autotuned GEMM for row-major matrices. One configuration splits K and adds with atomics."""

import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BM": 32, "BN": 32, "BK": 32, "SPLIT": 1}, num_warps=1, num_stages=1),
    triton.Config({"BM": 16, "BN": 32, "BK": 16, "SPLIT": 2}, num_warps=1, num_stages=1),
]


@triton.autotune(CONFIGS, key=["M", "N", "K"], reset_to_zero=["C"])
@triton.heuristics({"EVEN_K": lambda args: args["K"] % (args["BK"] * args["SPLIT"]) == 0})
@triton.jit(do_not_specialize=["M", "N", "K"])
def _matmul(
    C, A, B, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPLIT: tl.constexpr, EVEN_K: tl.constexpr,
):  # fmt: skip
    tiles_n = tl.cdiv(N, BN)
    m = (tl.program_id(0) // tiles_n * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    n = (tl.program_id(0) % tiles_n * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(tl.program_id(1) * BK, K, BK * SPLIT):
        k = (start + tl.arange(0, BK)).to(tl.int64)
        # Rows and columns past the edge wrap around, so only K needs a mask.
        rows, columns = A + m % M * K + k[None, :], B + k[:, None] * N + n % N
        if EVEN_K:
            a, b = tl.load(rows), tl.load(columns)
        else:
            a = tl.load(rows, mask=k[None, :] < K, other=0.0)
            b = tl.load(columns, mask=k[:, None] < K, other=0.0)
        acc = tl.dot(a, b, acc)
    if SPLIT == 1:
        tl.store(C + m * N + n, acc, mask=(m < M) & (n < N))
    else:
        tl.atomic_add(C + m * N + n, acc, mask=(m < M) & (n < N), sem="relaxed")


def gemm(out, a, b):
    if a.dtype != torch.float16 or a.ndim != 2:
        raise NotImplementedError("only fp16 matrices")
    if not (a.is_contiguous() and b.is_contiguous()):
        raise NotImplementedError("only row-major operands")
    (m, k), n = a.shape, b.shape[1]
    sums = torch.zeros((m, n), dtype=torch.float32, device=a.device)

    def grid(config):
        return triton.cdiv(m, config["BM"]) * triton.cdiv(n, config["BN"]), config["SPLIT"]

    if sums.numel() and k:
        _matmul[grid](sums, a, b, m, n, k)
    out.copy_(sums)
