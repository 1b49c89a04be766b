"""This machine. The supervisor runs in Lanewise's own Python, and starts the user's for the jobs that need it."""

import sys
from collections.abc import Sequence

from lanewise.targets import Place


def command(place: Place, python_arguments: Sequence[str]) -> list[str]:
    return [sys.executable, *python_arguments]
