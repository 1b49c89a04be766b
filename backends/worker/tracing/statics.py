"""Tests of all that tracing took as given: plain values, the shape of containers, functions, and a model's layers."""

import ast
import functools
import inspect
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import jax
import numpy as np

from backends.worker.python.examples import is_array
from backends.worker.tracing.models import is_of_flax, members
from lanewise.traced import Static

_DEEPEST = 24
_SAYS_TOO_LITTLE = re.compile(r" at 0x[0-9a-f]+|\b[Aa]rray\(|ShapeDtypeStruct\(|\.\.\.")


class Statics:
    """A test may count on those before it: the type of an object comes before its fields."""

    def __init__(self, inputs: dict[str, Any]) -> None:
        """`inputs` has the values that the trace does not depend on, by Python that reads them."""
        self._inputs = inputs
        self._arrays = {id(value) for value in inputs.values() if is_array(value)}

    def of(self, access: str, value: Any, within: Collection[int] = ()) -> Iterator[Static]:
        if access in self._inputs or id(value) in within:
            return
        if value is None or isinstance(value, bool):
            yield Static(access, f"{access} is {value}")
        elif is_array(value) or is_of_flax(value, "Variable"):
            yield from self._of_array(access, value)
        elif is_literal(value) and not any(each.startswith(f"{access}[") for each in self._inputs):
            yield Static(access, f"{access} == {_spelt(value)}")
        elif len(within) > _DEEPEST:
            yield Static(access, "")
        else:
            tests, parts = _opened(access, value)
            yield from (Static(access, test) for test in tests)
            for inner, part in parts:
                yield from self.of(inner, part, (*within, id(value)))

    def _of_array(self, access: str, array: Any) -> Iterator[Static]:
        """A port reads its model's own arrays on each call, and has no way to those inside an opaque argument."""
        if all(id(leaf) in self._arrays for leaf in jax.tree.leaves(array)):
            return
        if not access.startswith(("self.", "self[")):
            yield Static(access, "")
        elif not hasattr(array, "shape"):
            yield from self.of(f"{access}.get_value()", array.get_value())
        elif isinstance(array, np.generic | np.ndarray) and array.size == 1:
            yield from self.of(f"{access}.item()", array.item())  # Tracing takes it for a number.
        else:
            yield Static(access, f'getattr({access}, "shape", None) == {tuple(array.shape)}')
            yield Static(access, f'str({access}.dtype) == "{array.dtype}"')


def _opened(access: str, value: Any) -> tuple[list[str], list[tuple[str, Any]]]:
    """Tests of the value's own outline, and its parts."""

    def fields(*names: str) -> list[tuple[str, Any]]:
        return [(f"{access}.{name}", getattr(value, name)) for name in names]

    is_of_kind = f'type({access}).__name__ == "{type(value).__name__}"'
    if isinstance(value, dict) and value and all(map(is_literal, value)):
        keys = {_spelt(key): item for key, item in value.items()}
        return [f"set({access}) == {{{', '.join(sorted(keys))}}}"], [(f"{access}[{key}]", keys[key]) for key in keys]
    if isinstance(value, dict):
        return [f"len({access}) == {len(value)}"], [(f"list({access}.items())", list(value.items()))] * bool(value)
    if isinstance(value, list | tuple):
        parts = fields(*value._fields) if hasattr(value, "_fields") else None
        return [f"len({access}) == {len(value)}"], parts or [(f"{access}[{n}]", x) for n, x in enumerate(value)]
    if isinstance(value, functools.partial):
        return [is_of_kind], fields("func", "args", "keywords")
    if inspect.iscode(value):
        return [f'{access}.co_code.hex() == "{value.co_code.hex()}"'], fields("co_names", "co_consts")
    if isinstance(name := getattr(value, "__name__", None), str):
        # One name stands for many lambdas, closures and bound methods.
        parts = fields("__self__") if inspect.ismethod(value) else []
        if inspect.isfunction(value) and "<" in value.__qualname__:
            parts = fields("__defaults__", *["__code__"] * (name == "<lambda>"))
            cells = enumerate(value.__closure__ or ())
            parts += [(f"{access}.__closure__[{n}].cell_contents", cell.cell_contents) for n, cell in cells]
        return [f'getattr({access}, "__name__", "") == "{name}"'], parts
    is_model = access == "self" or is_of_flax(value, "Module")
    if not is_model and not _SAYS_TOO_LITTLE.search(repr(value)):
        return [f"repr({access}) == {json.dumps(repr(value))}"], []
    return [is_of_kind] * (access != "self"), list(members(value, access))


def _spelt(literal: object) -> str:
    return json.dumps(literal) if isinstance(literal, str) else repr(literal)


def is_literal(value: object) -> bool:
    if not isinstance(value, int | float | complex | str | bytes | tuple | list | set | dict | None):
        return False
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
