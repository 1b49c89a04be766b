"""Finds the files that include a header, when nobody has opened them yet."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from lanewise.sources import UNIT_SUFFIXES
from workflows.files import Files, Stamp, stamp_of
from workflows.tree import Tree

_INCLUDED_NAME = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"](?:[^>"\n]*/)?([^>"\n]+)', re.MULTILINE)
_NEVER_INCLUDED = frozenset({".py", ".toml", ".json"})


def includers(changed: Iterable[Path], trees: Iterable[Tree]) -> set[Path]:
    """Directly or through other headers. It goes by file name alone, so it may list one too many, but misses none."""
    names = {path.name for path in changed if path.suffix not in _NEVER_INCLUDED}
    if not names:
        return set()
    paths = (path for tree in trees for path in tree.sources() if path.suffix != ".py")
    includes = {path: _included_names(os.fspath(path), stamp_of(path)) for path in paths}
    found: set[Path] = set()
    while fresh := {path for path, included in includes.items() if path not in found and included & names}:
        found |= fresh
        names = {path.name for path in fresh}
    return found


def is_compiled_through_others(path: Path, trees: Iterable[Tree]) -> bool:
    """A header need not compile alone, so one that is included somewhere is checked there."""
    return path.suffix not in UNIT_SUFFIXES and bool(includers([path], trees) - {path})


@lru_cache(maxsize=20_000)
def _included_names(path: str, stamp: Stamp) -> frozenset[str]:
    source = Files().find(Path(path))
    return frozenset(_INCLUDED_NAME.findall(source.text) if source else ())
