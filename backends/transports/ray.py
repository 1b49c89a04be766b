"""An actor in a Ray cluster, reached by a relay that runs here or on the head node."""

import sys
from collections.abc import Sequence
from pathlib import Path

from backends.transports import ssh
from lanewise.targets import Place


def command(place: Place, words: Sequence[str]) -> list[str]:
    # Ray wants its driver and its cluster to have the same Python and the same Ray.
    python = (place.python or "python3") if place.host else sys.executable
    relay = Path(__file__).with_name("ray_relay.py").read_text()
    # The remote shell starts in the home folder.
    return ssh.command(place, [python.replace("~/", "./", 1), "-I", "-c", relay, *place.options, *words])
