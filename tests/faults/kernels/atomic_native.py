"""A scatter-add with one native atomic for each element, in the output's own dtype."""

import torch
import triton
import triton.language as tl

DTYPES = (torch.float16,)
RANKS = (2,)
ROWS, COLUMNS = 32, 8


@triton.jit
def _scatter(
    Out, Index, Src, count, width, o_r, o_c, i_r, s_r, s_c, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):  # fmt: skip
    across = tl.cdiv(width, COLUMNS)
    row = (tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)).to(tl.int64)[:, None]
    column = (tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)).to(tl.int64)[None, :]
    inside = (row < count) & (column < width)
    index = tl.load(Index + row * i_r, mask=row < count, other=0).to(tl.int64)
    value = tl.load(Src + row * s_r + column * s_c, mask=inside, other=0.0)
    target = Out + index * o_r + column * o_c
    tl.atomic_add(target, value, mask=inside, sem="relaxed")


def atomic(out, index, src):
    if src.dtype not in DTYPES or src.ndim not in RANKS:
        raise NotImplementedError("unsupported dtype or rank")
    if src.numel() == 0:
        return
    if src.ndim == 1:
        out, src = out[:, None], src[:, None]
    count, width = src.shape
    grid = (triton.cdiv(count, ROWS) * triton.cdiv(width, COLUMNS),)
    _scatter[grid](
        out, index, src, count, width, *out.stride(), *index.stride(), *src.stride(), ROWS, COLUMNS
    )
