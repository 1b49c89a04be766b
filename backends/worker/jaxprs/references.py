"""What Pallas's references are, and which part of one an operation names."""

from collections.abc import Sequence
from typing import Any

import jax

from lanewise.kernels import Core, Space

_SPACES: dict[str, Space] = {
    "vmem": "vmem",
    "smem": "smem",
    "vmem_shared": "shared",
    "semaphore": "semaphore",
    "semaphore_mem": "semaphore",
}
_CORES: dict[str, Core] = {"SC_VECTOR_SUBCORE": "vector", "SC_SCALAR_SUBCORE": "scalar"}


def core_of(mesh: Any) -> Core:
    return _CORES.get(getattr(getattr(mesh, "core_type", None), "name", ""), "tensor")


def is_semaphore(aval: Any) -> bool:
    return "sem" in str(getattr(aval, "dtype", "sem"))


def space_of(aval: Any, default: Space) -> Space:
    if is_semaphore(aval):
        return "semaphore"
    space = getattr(aval.memory_space, "memory_space", aval.memory_space)  # It may be tied to a mesh.
    name = str(getattr(space, "value", space)).lower()
    return default if name in ("none", "default") else _SPACES.get(name, "hbm")


def bits_of(dtype: Any) -> int:
    """Masks, keys and semaphores are held in words."""
    is_number = not jax.numpy.issubdtype(dtype, jax.dtypes.extended) and dtype != bool  # noqa: E721
    return jax.dtypes.itemsize_bits(dtype) if is_number else 32


def is_slice(index: Any) -> bool:
    return type(index).__name__ == "Slice"


def is_view(ref: Any) -> bool:
    return type(ref).__name__ == "TransformedRef"


def addressed(equation: Any, operands: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """The reference of a `get`, `load`, `swap` or `addupdate`, and the transforms that pick its part."""
    first = 1 if equation.primitive.name in ("get", "load") else 2
    last = len(operands) - bool(equation.params.get("has_mask"))
    return operands[0], equation.params["tree"].unflatten(operands[first:last])


def roots(ref: Any) -> list[Any]:
    """The whole references behind a view. `pl.select_ref` gives it several."""
    if is_view(ref):
        return roots(ref.ref)
    return [root for each in ref for root in roots(each)] if isinstance(ref, tuple | list) else [ref]
