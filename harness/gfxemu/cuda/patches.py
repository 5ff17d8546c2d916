"""Changes to other libraries that last as long as the card does."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from gfxemu.cuda.places import truth

_ABSENT = object()
_Patch = tuple[Any, str, Any, Any]
"""The owner, the name, what it held before, and what it holds now."""


class Patches(ExitStack):
    """Everything is put back on leaving."""

    def __init__(self) -> None:
        super().__init__()
        self._made: list[_Patch] = []

    def set(self, owner: Any, **values: Any) -> None:
        own = vars(owner)
        made = [(owner, name, own.get(name, _ABSENT), value) for name, value in values.items()]
        self._made += made
        self.callback(_undo, made)
        for name, value in values.items():
            _assign(owner, name, value)

    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """`wrapper` gets the original function, and then its arguments."""
        original = getattr(owner, name)

        def wrapped(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return wrapper(original, *args, **kwargs)

        self.set(owner, **{name: wrapped})

    def when_imported(self, name: str, then: Callable[[], None]) -> None:
        """For a module that takes seconds to import, and would keep our stand-ins for ever if it saw them."""
        if name in sys.modules:
            then()
            return
        watch: Any = _ImportWatch({name: then}, self)
        sys.meta_path.insert(0, watch)
        self.callback(sys.meta_path.remove, watch)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        made = list(self._made)
        _undo(made)
        try:
            yield
        finally:
            for owner, name, _, value in made:
                _assign(owner, name, value)


def _undo(made: Sequence[_Patch]) -> None:
    for owner, name, before, _ in reversed(made):
        _assign(owner, name, before)


def _assign(owner: Any, name: str, value: Any) -> None:
    if value is not _ABSENT:
        setattr(owner, name, value)
    elif name in vars(owner):
        delattr(owner, name)


class _ImportWatch:
    def __init__(self, waiting: Mapping[str, Callable[[], None]], patches: Patches) -> None:
        self.waiting = waiting
        self.patches = patches

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                with self.patches.lifted(), truth():
                    execute(module)
                parent, _, child = name.rpartition(".")
                setattr(sys.modules[parent], child, module)  # The import system would, but only later.
                self.waiting[name]()

            loader.exec_module = execute_and_tell
        return spec
