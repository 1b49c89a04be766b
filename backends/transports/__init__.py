"""A transport only starts the worker: it turns a Python command line into one that runs in the target's place."""

from collections.abc import Callable, Sequence

from backends.transports import local, ssh
from lanewise.targets import Place

_TRANSPORTS: dict[str, Callable[[Place, Sequence[str]], list[str]]] = {"local": local.command, "ssh": ssh.command}


def worker_command(place: Place, python_arguments: Sequence[str]) -> list[str]:
    return _TRANSPORTS[place.transport](place, python_arguments)
