"""For an entry point that is a class: the instance's attributes, which the traced method closes over."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from backends.worker.python.examples import is_array

_DEEPEST, _DEEPEST_LAYER = 4, 16


def instance_and_method(function: Callable[..., Any]) -> tuple[object, str]:
    return (function.__self__, function.__name__) if inspect.ismethod(function) else (function, "__call__")


def _is_of_flax(owner: object, name: str) -> bool:
    return any(base.__name__ == name and base.__module__.startswith("flax.nnx") for base in type(owner).__mro__)


def attributes(owner: Any, access: str = "self", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every array and plain value that `owner` holds, also through its layers, each with Python that reads it."""
    if is_array(owner) or owner is None or isinstance(owner, bool | int | float | str):
        yield access, owner
    elif _is_of_flax(owner, "Variable"):
        yield f"{access}[...]", owner[...]
    elif _is_of_flax(owner, "Module") and access.count(".") < _DEEPEST_LAYER:
        for name, item in vars(owner).items():
            if not str(name).startswith("_pytree") and not _is_of_flax(item, "Rngs"):
                yield from attributes(item, f"{access}[{name}]" if str(name).isdigit() else f"{access}.{name}", depth)
    elif depth < _DEEPEST and isinstance(owner, list | tuple | dict):
        for key, item in owner.items() if isinstance(owner, dict) else enumerate(owner):
            yield from attributes(item, f"{access}[{key!r}]", depth + 1) if isinstance(key, str | int) else ()
    elif depth < _DEEPEST and not (inspect.isroutine(owner) or inspect.ismodule(owner) or inspect.isclass(owner)):
        for name, item in getattr(owner, "__dict__", {}).items():
            yield from (
                () if name.startswith("_") and not is_array(item) else attributes(item, f"{access}.{name}", depth + 1)
            )
