"""What test tensors are filled with."""

from collections.abc import Callable, Sequence

import torch

Shape = Sequence[int]
Fill = Callable[[Shape, torch.dtype, torch.Generator], torch.Tensor]


def normal(shape: Shape, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    """Full mantissas and both signs, so that lost precision shows. Integers lie in -100..100."""
    if not dtype.is_floating_point:
        low, high = (0, 2) if dtype is torch.bool else (-100 if dtype.is_signed else 0, 101)
        return torch.randint(low, high, tuple(shape), generator=generator, device=generator.device).to(dtype)
    wide = torch.float64 if dtype is torch.float64 else torch.float32
    return torch.randn(tuple(shape), dtype=wide, generator=generator, device=generator.device).to(dtype)


def random_bits(shape: Shape, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    """Any bit pattern, with every special value and the conversion ties among the first elements."""
    if dtype is torch.bool:
        return normal(shape, dtype, generator)
    size = (torch.Size(shape).numel() * dtype.itemsize,)
    raw = torch.randint(0, 256, size, dtype=torch.uint8, generator=generator, device=generator.device)
    values = raw.view(dtype) if raw.numel() else raw.to(dtype)
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        ties = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, 65519.0, 65520.0, 2**-25, 3 * 2**-25]
        special = [-0.0, 0.0, torch.inf, -torch.inf, torch.nan, info.max, info.tiny, info.tiny * info.eps]
        first = torch.tensor(special + ties + [-info.tiny / 4, 2e-5], dtype=torch.float64)[: len(values)]
        values[: len(first)] = first.to(values)
    return values.view(tuple(shape))


def non_finite(shape: Shape, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    """Normal values with one NaN, one infinity of each sign and one negative zero.

    They are few, so most outputs stay finite and show a NaN that leaked from a masked element.
    """
    values = normal(shape, dtype, generator).flatten()
    last = len(values) - 1
    for place, value in ((last // 3, -0.0), (last // 2, torch.nan), (0, torch.inf), (last, -torch.inf)):
        values[place] = value
    return values.view(tuple(shape))


def subnormal(shape: Shape, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    """Subnormal, except at index 0 of the first axis: that keeps a check where a target may flush."""
    values = normal(shape, dtype, generator)
    values[1:] = (values[1:].double().clamp(-3, 3) * (torch.finfo(dtype).tiny / 4)).to(dtype)
    return values


def large(shape: Shape, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    """Normal values scaled by the square root of the dtype's range: what lifts a subnormal back into it."""
    return (normal(shape, dtype, generator).double() * torch.finfo(dtype).max ** 0.5).to(dtype)


def small_integers(shape: Shape, dtype: torch.dtype, generator: torch.Generator) -> torch.Tensor:
    """1, 2 or 3 with either sign: never zero, and short sums of them are exact in any order."""
    drawn = torch.randint(-3, 3, tuple(shape), generator=generator, device=generator.device)
    return (drawn + (drawn >= 0)).to(dtype)


FILLS: dict[str, Fill] = {
    "normal": normal,
    "bits": random_bits,
    "non-finite": non_finite,
    "subnormal": subnormal,
    "large": large,
    "integers": small_integers,
}
