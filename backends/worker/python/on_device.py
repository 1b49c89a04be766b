"""JAX on the machine's real device."""

import contextlib
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any
from unittest import mock

import jax
from jax._src.pallas import core, mpmd, pallas_call

from lanewise.errors import Unavailable


@contextlib.contextmanager
def on_device(platform: str) -> Iterator[None]:
    """On an accelerator every request for an interpreter is overruled, since the kernel itself is what is on trial."""
    try:
        found = jax.default_backend()
    except RuntimeError as error:
        raise Unavailable(f"JAX could not open the device: {str(error).splitlines()[0]}") from None
    if found != platform:
        raise Unavailable(
            f"JAX runs on the {found.upper()} there, and not on the {platform.upper()}. Unset JAX_PLATFORMS, or "
            f'install "jax[{platform}]" in the target\'s Python.'
        )
    with contextlib.nullcontext() if platform == "cpu" else without_interpreters():
        yield


@contextlib.contextmanager
def without_interpreters() -> Iterator[None]:
    """However a kernel is launched, and however it asks to be interpreted, that ends as a parameter of a primitive."""

    def compiled(bind: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **params: bind(*args, **{**params, "interpret": False})

    with contextlib.ExitStack() as patches:
        for module, name in (pallas_call, "pallas_call_p"), (mpmd, "mpmd_map_p"), (core, "core_map_p"):
            if primitive := getattr(module, name, None):
                patches.enter_context(mock.patch.object(primitive, "bind", compiled(primitive.bind)))
        yield


def versions() -> tuple[tuple[str, str], ...]:
    found = []
    for name in ("jax", "jaxlib", "libtpu"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found.append((name, metadata.version(name)))
    return tuple(found)
