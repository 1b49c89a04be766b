"""JAX on the machine's real device."""

import contextlib
from collections.abc import Iterator
from importlib import metadata
from typing import Any
from unittest import mock

import jax
from jax.experimental import pallas as pl

from lanewise.errors import Unavailable


@contextlib.contextmanager
def on_device(platform: str) -> Iterator[None]:
    """On an accelerator `interpret=True` is overruled, since the kernel itself is what is on trial."""
    try:
        found = jax.default_backend()
    except RuntimeError as error:
        raise Unavailable(f"JAX could not open the device: {str(error).splitlines()[0]}") from None
    if found != platform:
        raise Unavailable(
            f"JAX runs on the {found.upper()} there, and not on the {platform.upper()}. Unset JAX_PLATFORMS, or "
            f'install "jax[{platform}]" in the target\'s Python.'
        )
    pallas_call = pl.pallas_call

    def compiled_call(*args: Any, **keywords: Any) -> Any:
        return pallas_call(*args, **{**keywords, "interpret": False})

    with mock.patch.object(pl, "pallas_call", pallas_call if platform == "cpu" else compiled_call):
        yield


def versions() -> tuple[tuple[str, str], ...]:
    found = []
    for name in ("jax", "jaxlib", "libtpu"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found.append((name, metadata.version(name)))
    return tuple(found)
