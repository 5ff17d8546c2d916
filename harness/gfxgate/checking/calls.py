"""Turns a case into a call of one implementation: its tensors, extras and workspace."""

import inspect
import random
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch

from gfxgate.checking.allocations import PoisonedAllocations
from gfxgate.checking.backward import Backward, Gradients, backward_of
from gfxgate.checking.operands import Operand, find_operands, parameter_labels, parameters
from gfxgate.families.dtypes import dtype_name
from gfxgate.families.maker import Maker
from gfxgate.families.memory import Guarded
from gfxgate.families.model import Call, Case, Family, Implementation, resolve
from gfxgate.families.nested import leaves, mapped

_WORKSPACE_WITHOUT_QUERY = 32 * 2**20
_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_LONGEST_SIZE = 120
_ADDRESSES = 2**40  # A number above this is no size, and may differ from run to run.
_EXTRAS = ("bias", "prologue", "workspace")
Around = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class Arguments:
    """The tensors of one case on one device."""

    call: Call
    maker: Maker
    operands: list[Operand]
    backward: Backward | None

    def runner(self, function: Callable[..., Any]) -> Callable[..., tuple[Any, Gradients]]:
        """The function, returning also the gradients of its inputs if the family asks for them."""

        def run(*args: Any, **keywords: Any) -> tuple[Any, Gradients]:
            # In fresh containers, in case the function changes one.
            args, keywords = mapped(lambda tensor: tensor, (args, keywords))
            if self.backward:
                return self.backward.run(function, args, keywords)
            return function(*args, **keywords), {}

        return run

    @property
    def outputs(self) -> list[torch.Tensor]:
        return [tensor.view for tensor in self.maker.made if tensor.is_output]

    @property
    def bytes(self) -> int:
        others = [operand.tensor for operand in self.operands if operand.guard is None]
        tensors = [*(tensor.view for tensor in self.maker.made), *others]
        return sum(tensor.numel() * tensor.element_size() for tensor in tensors)

    @property
    def size(self) -> str:
        """The tensors' shapes and the whole numbers among the arguments, a run of equal ones counted."""
        values = (value for _, value in leaves((self.call.args, self.call.extras), objects=True))
        runs = ((size, len(list(same))) for size, same in groupby(filter(None, map(_size_of, values))))
        text = " ".join(size if count == 1 else f"{count}*{size}" for size, count in runs)
        return (
            text
            if len(text) <= _LONGEST_SIZE
            else f"{text[:_LONGEST_SIZE]}... #{zlib.crc32(text.encode()):08x}"
        )


def _size_of(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{dtype_name(value.dtype)}[{','.join(map(str, value.shape))}]"
    return str(value) if type(value) is int and abs(value) < _ADDRESSES else ""


def make_arguments(
    family: Family,
    case: Case,
    device: torch.device,
    seed: int = 0,
    *,
    checked: bool = True,
    filled: bool = True,
    function: Any = None,
    around: Around = nullcontext,
) -> Arguments:
    """Small cases are drawn on the host, so that the emulator and a card get the same values.

    The tensors are named after the parameters of `function`.
    """
    generator = torch.Generator(device if case.on == "card" or not checked else "cpu")
    generator.manual_seed(zlib.crc32(f"{family.name}/{case.id}/{seed}".encode()))
    # For families that call torch.randn themselves. Asking absent cards too takes a millisecond.
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(generator.initial_seed() + 1)
    random.seed(generator.initial_seed())
    np.random.seed(generator.initial_seed())
    maker = Maker(case.dtype, device, generator, checked=checked, filled=filled)
    with around(), PoisonedAllocations() if checked and filled else nullcontext():
        made = family.inputs(case, maker)
    if not isinstance(made, Call):
        made = Call(*made) if isinstance(made, tuple | list) else Call(made)
    operands = find_operands(family, made, maker.made, function)
    known = parameter_labels(made, function, family.reference)
    return Arguments(made, maker, operands, backward_of(family, operands, maker, known))


def named_parameters(function: Any, positional: int) -> dict[str, inspect.Parameter]:
    """The parameters that are left for keywords. `**kwargs` names none."""
    return {
        parameter.name: parameter
        for place, parameter in enumerate(parameters(function).values())
        if parameter.kind in _BY_KEYWORD and (place >= positional or parameter.kind is parameter.KEYWORD_ONLY)
    }


def bind(
    impl: Implementation, arguments: Arguments, config: Any = None
) -> tuple[dict[str, Any], Guarded | None]:
    """The keywords of the call and its workspace, if any. Declines an extra that the function lacks."""
    call = arguments.call
    named = named_parameters(resolve(impl.function), len(call.args))
    if lacking := [name for name in call.extras if name not in named]:
        raise NotImplementedError(f"the function has no parameter called {lacking[0]}")
    required = [name for name in _EXTRAS if name in named and named[name].default is inspect.Parameter.empty]
    keywords: dict[str, Any] = {**dict.fromkeys(required), **call.extras}
    if config is not None:
        keywords["config"] = config
    if "workspace" not in keywords:
        return keywords, None

    size = _WORKSPACE_WITHOUT_QUERY
    if impl.workspace_size is not None:
        query = resolve(impl.workspace_size)
        known = named_parameters(query, len(call.args)).keys() - {"workspace"}
        size = int(query(*call.args, **{name: keywords[name] for name in known & keywords.keys()}))
    workspace = arguments.maker.scratch(size)
    return {**keywords, "workspace": workspace.view}, workspace
