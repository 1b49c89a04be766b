"""What a place has: devices and toolchains."""

from dataclasses import dataclass

from lanewise.jobs import Job


@dataclass(frozen=True)
class Tool:
    """A program or library that was found."""

    path: str
    version: str


@dataclass(frozen=True)
class FindDevices(Job[tuple[str, ...]]):
    """The `arch` of each accelerator."""


@dataclass(frozen=True)
class Probed:
    name: str
    purpose: str
    found: Tool | None
    remedy: str = ""
    """Why it was not found, and the command that installs it."""


@dataclass(frozen=True)
class FindToolchains(Job[tuple[Probed, ...]]):
    pass


@dataclass(frozen=True)
class FindPythonTools(Job[tuple[Probed, ...]]):
    in_users_python = True
    starts_with_jax = False
