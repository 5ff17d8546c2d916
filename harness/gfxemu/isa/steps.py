"""Joins readers, a function and writers into the step that runs an instruction."""

from collections.abc import Callable, Sequence
from functools import partial

from gfxemu.isa.operands import Reader, Writer
from gfxemu.machine.waves import Step, Value, Waves

Function = Callable[..., Value]


def _unary(write: Writer, function: Function, a: Reader, waves: Waves) -> None:
    write(waves, function(a(waves)))


def _binary(write: Writer, function: Function, a: Reader, b: Reader, waves: Waves) -> None:
    write(waves, function(a(waves), b(waves)))


def _ternary(write: Writer, function: Function, a: Reader, b: Reader, c: Reader, waves: Waves) -> None:
    write(waves, function(a(waves), b(waves), c(waves)))


def _flagged(write: Writer, flag: Writer, function: Function, a: Reader, b: Reader, waves: Waves) -> None:
    value, condition = function(a(waves), b(waves))
    write(waves, value)
    flag(waves, condition)


def _general(results: Sequence[Writer], function: Function, sources: Sequence[Reader], waves: Waves) -> None:
    values = function(*[read(waves) for read in sources])
    if len(results) == 1:
        results[0](waves, values)
    else:
        results[0](waves, values[0])
        results[1](waves, values[1])


_BY_COUNT: dict[int, Callable[..., None]] = {1: _unary, 2: _binary, 3: _ternary}


def combine(function: Function, sources: Sequence[Reader], results: Sequence[Writer]) -> Step:
    """Read, compute, write. This is the innermost loop, so the common shapes are spelled out.

    A closure would give the garbage collector twice as many objects to follow as a partial does.
    """
    if len(results) == 1 and 1 <= len(sources) <= 3:
        return partial(_BY_COUNT[len(sources)], results[0], function, *sources)
    if len(results) == len(sources) == 2:
        return partial(_flagged, results[0], results[1], function, sources[0], sources[1])
    return partial(_general, results, function, sources)
