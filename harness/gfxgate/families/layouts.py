"""How a test tensor lies in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A recipe for strides. The default is a contiguous tensor."""

    # Axes from outermost to innermost in memory, or "transposed" (the last two swapped), "channels-last"
    # or "reversed".
    order: tuple[int, ...] | str | None = None
    pad: int = 0  # unused elements after each axis, as in a slice of a larger tensor
    step: int = 1  # the stride of the innermost axis
    offset: int = 0  # elements between an aligned address and the first one
    broadcast: tuple[int, ...] = ()  # axes of stride zero; for inputs only
    # Stretch every axis of three or more elements past 2^31, with strides that each fit 32 bits, except
    # for this many innermost axes.
    far: int | None = None
    strides: tuple[int, ...] | None = None  # given outright; replaces order, pad and step

    def axes(self, rank: int) -> list[int]:
        """From outermost to innermost."""
        natural = list(range(rank))
        match self.order:
            case None:
                return natural
            case "transposed":
                return natural[:-2] + natural[-2:][::-1]
            case "channels-last":
                return natural[:1] + natural[2:] + natural[1:2]
            case "reversed":
                return natural[::-1]
        if isinstance(self.order, str) or sorted(self.order) != natural:
            raise ValueError(f"order={self.order!r} is no order of {rank} axes")
        return list(self.order)

    def strides_for(self, shape: Sequence[int], *, one_far_axis: bool = False) -> tuple[int, ...]:
        """`one_far_axis` stretches only the outermost that can be: a card has no memory for more."""
        if self.strides is not None:
            return self.strides
        axes = self.axes(len(shape))
        strides = [0] * len(shape)
        stride = self.step
        for axis in reversed(axes):
            if axis not in self.broadcast:
                strides[axis] = stride
                stride *= max(shape[axis], 1) + self.pad
        if self.far is not None:
            far = [axis for axis in axes[: max(len(axes) - self.far, 0)] if shape[axis] >= 3]
            # Adding multiples of a period above the dense size keeps all elements distinct.
            period = 1 << max(stride.bit_length(), 8)
            for axis in far[:1] if one_far_axis else far:
                reach = 2**32 if shape[axis] >= 4 else 2**31
                strides[axis] += (reach // (shape[axis] - 1) // period + 1) * period
        return tuple(strides)


_NAMED = {
    "dense": Layout(),
    "transposed": Layout(order="transposed"),
    "channels-last": Layout(order="channels-last"),
    "reversed": Layout(order="reversed"),
    "sliced": Layout(pad=2),
    "stepped": Layout(step=3, pad=2),
    "offset": Layout(offset=1),
    "far-rows": Layout(far=1),
    "far": Layout(far=0),
}


def as_layout(layout: Layout | str) -> Layout:
    if isinstance(layout, str):
        if layout not in _NAMED:
            raise ValueError(f"no layout is called {layout!r}; give a Layout or one of {', '.join(_NAMED)}")
        layout = _NAMED[layout]
    return layout


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """Elements from a view's first to its last, both included."""
    if prod(shape) == 0:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
