"""For an entry point that is a class: the instance's attributes, which the traced method closes over."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from backends.worker.python.examples import is_array

_DEEPEST, _DEEPEST_LAYER = 4, 16


def instance_and_method(function: Callable[..., Any]) -> tuple[object, str]:
    return (function.__self__, function.__name__) if inspect.ismethod(function) else (function, "__call__")


def is_of_flax(owner: object, name: str) -> bool:
    return any(base.__name__ == name and base.__module__.startswith("flax.nnx") for base in type(owner).__mro__)


def members(owner: Any, access: str) -> Iterator[tuple[str, Any]]:
    """The attributes that an object's results may depend on, each with Python that reads it."""
    kind, own = type(owner), dict(getattr(owner, "__dict__", {}))
    if access != "self" and not is_of_flax(owner, "Module"):
        # A configuration may keep its values in slots, or in its class.
        shared = (name for name in dir(kind) if not name.startswith("_") and not callable(getattr(kind, name)))
        own |= {name: getattr(owner, name, None) for name in shared if not isinstance(getattr(kind, name), property)}
    for name, item in own.items():
        is_initializer = str(name).endswith("_init") and kind.__module__.startswith("flax.")
        if not (str(name).startswith("_pytree") or is_initializer or is_of_flax(item, "Rngs")):
            yield f"{access}[{name}]" if str(name).isdigit() else f"{access}.{name}", item


def held_arrays(owner: Any, access: str = "self", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every array that `owner` holds, also through its layers, each with Python that reads it."""
    if is_array(owner):
        yield access, owner
    elif is_of_flax(owner, "Variable"):
        yield from held_arrays(owner.get_value(), f"{access}[...]") if hasattr(owner, "shape") else ()
    elif is_of_flax(owner, "Module") and access.count(".") < _DEEPEST_LAYER:
        for inner, item in members(owner, access):
            yield from held_arrays(item, inner, depth)
    elif depth < _DEEPEST and isinstance(owner, list | tuple | dict):
        for key, item in owner.items() if isinstance(owner, dict) else enumerate(owner):
            yield from held_arrays(item, f"{access}[{key!r}]", depth + 1) if isinstance(key, str | int) else ()
    elif depth < _DEEPEST and not (inspect.isroutine(owner) or inspect.ismodule(owner) or inspect.isclass(owner)):
        for inner, item in members(owner, access):
            yield from held_arrays(item, inner, depth + 1)
