"""Turns the search for a tool into something that `doctor` can show."""

from collections.abc import Callable
from typing import Protocol

from lanewise.errors import Unavailable
from lanewise.jobs.probe import Probed, Tool


class _Found(Protocol):
    @property
    def path(self) -> object: ...

    @property
    def version(self) -> str: ...


def probe(name: str, purpose: str, find: Callable[[], _Found]) -> Probed:
    try:
        found = find()
    except Unavailable as error:
        return Probed(name, purpose, None, str(error))
    return Probed(name, purpose, Tool(str(found.path), found.version))
