"""A transport only starts the worker: it turns a command into one that runs in the target's place."""

import sys
from collections.abc import Callable, Sequence

from backends.transports import ray, slurm, ssh, tpu_vm
from lanewise.targets import Place, Transport

_TRANSPORTS: dict[Transport, Callable[[Place, Sequence[str]], list[str]]] = {
    "local": lambda _, command: list(command),
    "ssh": ssh.command,
    "tpu-vm": tpu_vm.command,
    "slurm": slurm.command,
    "ray": ray.command,
}


def worker_command(place: Place, python_arguments: Sequence[str]) -> list[str]:
    # Here the supervisor runs in Lanewise's own Python, and starts the user's for the jobs that need it.
    python = sys.executable if place.is_local else place.python or "python3"
    command = [*place.container, *_from_home(python), *python_arguments]
    if place.setup:
        # `module` is a function of login shells. The standard streams are the worker's alone.
        command = ["bash", "-lc", 'eval "$0" </dev/null >&2 && exec "$@"', place.setup, *command]
    return _TRANSPORTS[place.transport](place, command)


def _from_home(program: str) -> list[str]:
    return ["sh", "-c", 'exec "$HOME/$0" "$@"', program[2:]] if program.startswith("~/") else [program]
