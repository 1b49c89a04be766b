"""The system's `ssh`, and so the user's own configuration, agents, jump hosts and host-key checks."""

import shlex
from collections.abc import Sequence

from lanewise.targets import Place

_DEFAULTS = ("BatchMode=yes", "ConnectTimeout=20", "ClearAllForwardings=yes", "RemoteCommand=none")


def options(place: Place) -> list[str]:
    """ssh keeps the first value that it is given for an option, so the user's own come first."""
    return [*place.ssh_options, "-T", *(f"-o{default}" for default in _DEFAULTS)]


def command(place: Place, words: Sequence[str]) -> list[str]:
    """With no host, the words run here."""
    return ["ssh", *options(place), "--", place.host, remote_line(words)] if place.host else list(words)


def remote_line(words: Sequence[str]) -> str:
    return shlex.join(["exec", *words])
