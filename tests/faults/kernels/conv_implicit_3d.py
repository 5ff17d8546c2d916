"""A 3-D convolution as an implicit GEMM, with the channels and the window as one flat sum."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.bfloat16,)
TILES = {"BM": 32, "BN": 16, "BK": 16, "num_warps": 2, "num_stages": 1}


@triton.jit
def _conv3d(
    Y, X, F, pixels, terms, C, K, D, H, W, O, P, Q, T, R, S,  # noqa: E741
    step_d, step_h, step_w, pad_d, pad_h, pad_w, gap_d, gap_h, gap_w,
    y_n, y_k, y_o, y_p, y_q, x_n, x_c, x_d, x_h, x_w,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    tiles_m, tiles_n = tl.cdiv(pixels, BM), tl.cdiv(K, BN)
    group = (tl.program_id(0) // (tiles_m * tiles_n)).to(tl.int64)
    m = (tl.program_id(0) % tiles_m * BM + tl.arange(0, BM))[:, None]
    k = (tl.program_id(0) // tiles_m % tiles_n * BN + tl.arange(0, BN))[None, :]
    n, o = (m // Q // P // O).to(tl.int64), (m // Q // P % O).to(tl.int64)
    p, q = (m // Q % P).to(tl.int64), (m % Q).to(tl.int64)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, terms, BK):
        term = start + tl.arange(0, BK)
        j = term[None, :]
        c = group * C + j // S // R // T
        d = o * step_d - pad_d + j // S // R % T * gap_d
        h = p * step_h - pad_h + j // S % R * gap_h
        w = q * step_w - pad_w + j % S * gap_w
        inside = (m < pixels) & (j < terms) & (d >= 0) & (d < D) & (h >= 0) & (h < H) & (w >= 0) & (w < W)
        x = tl.load(X + n * x_n + c * x_c + d * x_d + h * x_h + w * x_w, mask=inside, other=0.0)
        weights = F + (group * K + k) * terms + term[:, None]
        f = tl.load(weights, mask=(k < K) & (term[:, None] < terms), other=0.0)
        acc = tl.dot(x, f, acc, input_precision="ieee")
    Y += n * y_n + (group * K + k) * y_k + o * y_o + p * y_p + q * y_q
    tl.store(Y, acc, mask=(m < pixels) & (k < K))


def conv(out, x, w, stride, padding, dilation, groups):
    if x.dtype not in DTYPES or x.ndim != 5:
        raise NotImplementedError("unsupported dtype or rank")
    if out.numel() == 0:
        return
    w = w.contiguous()
    pixels, filters = out.numel() // len(w), len(w) // groups
    grid = (groups * triton.cdiv(pixels, TILES["BM"]) * triton.cdiv(filters, TILES["BN"]),)
    sizes = (pixels, w[0].numel(), w.shape[1], filters, *x.shape[2:], *out.shape[2:], *w.shape[2:])
    _conv3d[grid](out, x, w, *sizes, *stride, *padding, *dilation, *out.stride(), *x.stride(), **TILES)
