"""A direct 2-D convolution with a bias: each lane sums one output, without the matrix unit."""

import torch
import triton
import triton.language as tl

BLOCK = 128
_NUMBERS = range(4, 31)  # One build serves every size, setting and stride.


@triton.jit(do_not_specialize=_NUMBERS)
def _direct(
    Y, X, F, Bias, size, C, K, filters, H, W, P, Q, R, S, step_h, step_w, pad_h, pad_w, gap_h, gap_w,
    y_n, y_k, y_p, y_q, x_n, x_c, x_h, x_w, f_k, f_c, b_k, BLOCK: tl.constexpr,
):  # fmt: skip
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    n, k = (at // Q // P // filters).to(tl.int64), (at // Q // P % filters)
    p, q = (at // Q % P).to(tl.int64), (at % Q).to(tl.int64)
    X += n * x_n + (k // K * C).to(tl.int64) * x_c
    F += k.to(tl.int64) * f_k
    acc = tl.zeros((BLOCK,), tl.float32)
    for _ in range(C):
        for r in range(R):
            for s in range(S):
                h, w = p * step_h - pad_h + r * gap_h, q * step_w - pad_w + s * gap_w
                inside = (at < size) & (h >= 0) & (h < H) & (w >= 0) & (w < W)
                x = tl.load(X + h * x_h + w * x_w, mask=inside, other=0.0)
                acc += x * tl.load(F + r * S + s)
        X += x_c
        F += f_c
    if Bias is not None:
        acc += tl.load(Bias + k * b_k)
    tl.store(Y + n * y_n + k.to(tl.int64) * y_k + p * y_p + q * y_q, acc, mask=at < size)


def conv(out, x, w, stride, padding, dilation, groups, bias=None):
    if x.dtype != torch.float32 or x.ndim != 4 or out.numel() >= 2**31 - BLOCK:
        raise NotImplementedError("only fp32 images, and fewer than 2^31 outputs")
    if out.numel() == 0:
        return
    w = w.contiguous()
    sizes = (out.numel(), w.shape[1], len(w) // groups, len(w), *x.shape[2:], *out.shape[2:], *w.shape[2:])
    strides = (*out.stride(), *x.stride(), *w.stride()[:2], 0 if bias is None else bias.stride(0))
    grid = (triton.cdiv(out.numel(), BLOCK),)
    _direct[grid](out, x, w, bias, *sizes, *stride, *padding, *dilation, *strides, BLOCK, num_warps=2)
