"""The system's `ssh`, and so the user's own configuration, agents, jump hosts and host-key checks."""

import shlex
from collections.abc import Sequence

from lanewise.targets import Place

# ssh keeps the first value that it is given for an option, so the user's own come before these.
_DEFAULTS = ("-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ClearAllForwardings=yes")


def command(place: Place, python_arguments: Sequence[str]) -> list[str]:
    # The remote shell starts in the home folder, and would not expand a quoted tilde.
    python = ("./" + place.python[2:] if place.python.startswith("~/") else place.python) or "python3"
    return ["ssh", *place.ssh_options, *_DEFAULTS, "--", place.host, shlex.join([python, *python_arguments])]
