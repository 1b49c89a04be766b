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
