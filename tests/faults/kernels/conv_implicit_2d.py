"""A 2-D convolution as an implicit GEMM: pixels by filters, summed over the window and the channels."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float16,)
TILES = {"BM": 32, "BN": 16, "BK": 16, "num_warps": 2, "num_stages": 1}


@triton.jit
def _conv2d(
    Y, X, F, pixels, C, K, H, W, P, Q, R, S, step_h, step_w, pad_h, pad_w, gap_h, gap_w,
    y_n, y_k, y_p, y_q, x_n, x_c, x_h, x_w, f_k, f_c, f_r, f_s,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    tiles_m, tiles_n = tl.cdiv(pixels, BM), tl.cdiv(K, BN)
    group = (tl.program_id(0) // (tiles_m * tiles_n)).to(tl.int64)
    m = (tl.program_id(0) % tiles_m * BM + tl.arange(0, BM))[:, None]
    k = (tl.program_id(0) // tiles_m % tiles_n * BN + tl.arange(0, BN))[None, :]
    n = (m // Q // P).to(tl.int64)
    p, q = (m // Q % P).to(tl.int64), (m % Q).to(tl.int64)
    X += n * x_n + group * C * x_c
    F += (group * K + k) * f_k
    acc = tl.zeros((BM, BN), tl.float32)
    for tap in range(R * S):
        r, s = tl.cast(tap // S, tl.int64), tl.cast(tap % S, tl.int64)
        h, w = p * step_h - pad_h + r * gap_h, q * step_w - pad_w + s * gap_w
        inside = (m < pixels) & (h >= 0) & (h < H) & (w >= 0) & (w < W)
        for start in range(0, C, BK):
            c = (start + tl.arange(0, BK)).to(tl.int64)
            x = tl.load(X + h * x_h + w * x_w + c[None, :] * x_c, mask=inside & (c[None, :] < C), other=0.0)
            f = tl.load(F + r * f_r + s * f_s + c[:, None] * f_c, mask=(k < K) & (c[:, None] < C), other=0.0)
            acc = tl.dot(x, f, acc, input_precision="ieee")
    tl.store(Y + n * y_n + (group * K + k) * y_k + p * y_p + q * y_q, acc, mask=(m < pixels) & (k < K))


def conv(out, x, w, stride, padding, dilation, groups):
    if x.dtype not in DTYPES or x.ndim != 4:
        raise NotImplementedError("unsupported dtype or rank")
    if out.numel() == 0:
        return
    pixels, filters = out.numel() // len(w), len(w) // groups
    grid = (groups * triton.cdiv(pixels, TILES["BM"]) * triton.cdiv(filters, TILES["BN"]),)
    sizes = (pixels, w.shape[1], filters, *x.shape[2:], *out.shape[2:], *w.shape[2:])
    settings = (*stride, *padding, *dilation)
    _conv2d[grid](out, x, w, *sizes, *settings, *out.stride(), *x.stride(), *w.stride(), **TILES)
