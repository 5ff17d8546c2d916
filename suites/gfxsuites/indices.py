"""Index patterns for the atomic family. Drawn with integers alone, so every machine gets the same."""

import torch

# Lengths on both sides of a wave of 32 and of 64, for kernels that combine neighbouring duplicates.
_RUNS = (31, 32, 33, 1, 63, 64, 65, 2)


def draw_indices(pattern: str, count: int, bins: int, dtype: str, generator: torch.Generator) -> torch.Tensor:
    """`count` int64 indices into `bins` rows. Only the pattern "bad" has any outside them."""
    device = generator.device
    if not count:
        return torch.zeros(0, dtype=torch.int64, device=device)

    def below(limit: int) -> torch.Tensor:
        return torch.randint(limit, (count,), generator=generator, device=device)

    match pattern:
        case "uniform":
            index = below(bins)
            index[-1] = bins - 1  # An overrun is likeliest at the last bin.
            return index
        case "unique":
            return torch.randperm(bins, generator=generator, device=device)[:count]
        case "skewed":  # Each doubling of the bin number gets about the same share.
            return below(bins) >> below(bins.bit_length())
        case "runs":
            lengths = torch.tensor(_RUNS, device=device).repeat(count // sum(_RUNS) + 1)
            return torch.repeat_interleave(lengths)[:count] * 3 % bins
        case "bad":
            info = torch.iinfo(getattr(torch, dtype))
            # 2^32 + 1 would be a valid index if it were cut to 32 bits.
            outside = [-1, bins, bins + 1, -bins, info.min, info.max, min(2**32 + 1, info.max)]
            index = below(bins)
            index[: 5 * len(outside) : 5] = torch.tensor(outside, device=device)
            return index
    raise ValueError(f"no index pattern is called {pattern!r}")
