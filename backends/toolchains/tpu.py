"""libtpu, which holds the real Mosaic and XLA compilers and runs them with no TPU attached.

JAX is imported inside the functions that need it, so that `find` stays cheap enough for `doctor`.
"""

import contextlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from lanewise.chips import Tpu
from lanewise.errors import Unavailable
from lanewise.jobs.probe import Tool
from lanewise.verdicts import NO_LIBTPU


def find() -> Tool:
    chosen = os.environ.get("TPU_LIBRARY_PATH", "")
    spec = importlib.util.find_spec("libtpu")
    packaged = Path(spec.origin).with_name("libtpu.so") if spec and spec.origin else None
    if packaged and packaged.is_file() and chosen in ("", str(packaged)):
        return Tool(str(packaged), importlib.metadata.version("libtpu"))
    if os.path.isfile(chosen):
        return Tool(chosen, "of unknown version")
    raise Unavailable(f'{NO_LIBTPU}. On x86-64 Linux, run: {sys.executable} -m pip install "jax[tpu]"')


def absent_device(chip: Tpu) -> Any:
    return absent_devices(chip, 1)[0]


def absent_devices(chip: Tpu, count: int) -> list[Any]:
    """At least `count` devices that programs can be compiled for, but not run on."""
    from jax.experimental import topologies

    find()
    family, _, shape = chip.topology.partition(":")
    sides = list(map(int, shape.split("x")))
    try:
        while True:
            devices = topologies.get_topology_desc(f"{family}:{'x'.join(map(str, sides))}", "tpu").devices
            if len(devices) >= count:
                return list(devices)
            sides[max(range(len(sides)), key=lambda axis: (-sides[axis], axis))] *= 2
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(
            f'This libtpu cannot compile for {chip.name}: {cause}. Run: {sys.executable} -m pip install -U "jax[tpu]"'
        ) from None


@contextlib.contextmanager
def as_chip(chip: Tpu) -> Iterator[None]:
    """Inside, questions about the device answer for `chip`, while arrays still live on the CPU. Needs no libtpu.

    The devices stay the CPU's own objects, so that meshes and `device_put` go on working. Only what they say of
    themselves changes, and JAX picks its lowering rules by their client, which is left alone.
    """
    import jax

    device_type = type(jax.devices()[0])
    answers = {"device_kind": chip.device_kind, "num_cores": chip.cores}
    with contextlib.ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(device_type, name, answer, create=True))
        stack.enter_context(mock.patch.object(device_type, "platform", _platform_for_users(device_type.platform)))
        stack.enter_context(mock.patch.object(jax, "default_backend", _for_users("tpu", jax.default_backend)))
        for name in ("devices", "local_devices", "device_count", "local_device_count"):
            stack.enter_context(mock.patch.object(jax, name, _answering_for_tpu(getattr(jax, name))))
        # `pltpu.get_tpu_info` remembers its answer.
        jax.clear_caches()
        stack.callback(jax.clear_caches)
        yield


def _is_jax_asking() -> bool:
    return str(sys._getframe(2).f_globals.get("__name__")).startswith(("jax._src.", "jaxlib."))


def _for_users(answer: str, truth: Any) -> Any:
    return lambda *args: truth(*args) if _is_jax_asking() else answer


def _platform_for_users(truth: Any) -> property:
    return property(_for_users("tpu", truth.__get__))


def _answering_for_tpu(ask: Any) -> Any:
    def asked(*args: Any, **keywords: Any) -> Any:
        if keywords.get("backend") == "tpu":
            del keywords["backend"]
        return ask(*(None if arg == "tpu" else arg for arg in args), **keywords)

    return asked
