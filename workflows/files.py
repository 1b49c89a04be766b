"""The user's files as they see them: unsaved text first, then the disk."""

import os
from collections.abc import Iterable
from pathlib import Path

from lanewise.chips import Dialect
from lanewise.errors import CannotRun
from lanewise.sources import Language, Source

MAX_SOURCE_BYTES = 32 << 20

Stamp = tuple[int, int, int] | None


def absolute(path: Path) -> Path:
    """Links are kept, since a compiler looks for headers beside the name that it was given."""
    return path if path.is_absolute() and ".." not in path.parts else Path(os.path.abspath(path))


def stamp_of(path: Path) -> Stamp:
    """Changes whenever the file on disk does, also when another is renamed over it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


class Files:
    """A snapshot for one piece of work: each file is read once.

    It remembers every path that it was asked about, found or not, with its stamp. That is what the work depends on,
    and what the watcher watches.
    """

    def __init__(self, unsaved: Iterable[Source] = ()) -> None:
        self._known = {source.path: source for source in unsaved}
        self.consulted: dict[Path, Stamp] = {}

    def with_unsaved(self, sources: Iterable[Source]) -> "Files":
        """The same files as they would be with `sources` saved, such as those of a port."""
        files = Files([*self._known.values(), *sources])
        files.consulted = self.consulted
        return files

    def exists(self, path: Path) -> bool:
        path = absolute(path)
        self.stamp(path)
        return path in self._known or os.path.isfile(path)

    def listing(self, folder: Path) -> list[Path]:
        """What a folder holds, unsaved files too; nothing if it cannot be read."""
        folder = absolute(folder)
        unsaved = {path for path in self._known if path.parent == folder}
        try:
            return sorted(unsaved.union(folder.iterdir()))
        except OSError:
            return sorted(unsaved)

    def stamp(self, path: Path) -> Stamp:
        path = absolute(path)
        if path not in self.consulted:
            self.consulted[path] = stamp_of(path)
        return self.consulted[path]

    def read_bytes(self, path: Path) -> bytes:
        """For data, such as a compile database, which may be far larger than any source."""
        self.stamp(path)
        try:
            return path.read_bytes()
        except OSError as error:
            raise CannotRun(f"Cannot read {path}: {error.strerror}.") from None

    def read(self, path: Path) -> Source:
        path = absolute(path)
        if not self.exists(path):
            raise CannotRun(f"{path} is a folder. Name a file." if os.path.isdir(path) else f"{path} does not exist.")
        if path not in self._known:
            if path.stat().st_size > MAX_SOURCE_BYTES:
                raise CannotRun(f"{path} is over {MAX_SOURCE_BYTES >> 20} MB, the limit for one source. Split it.")
            self._known[path] = Source.from_bytes(path, self.read_bytes(path))
        return self._known[path]

    def find(self, path: Path) -> Source | None:
        """As `read`, but None for what is missing or is no source."""
        try:
            return self.read(path)
        except CannotRun:
            return None


def language_of(source: Source) -> Language:
    if not source.text.strip():
        raise CannotRun(f"{source.path} is empty, so there is nothing to work on.")
    if source.language is None:
        raise CannotRun(f"{source.path} is not CUDA, HIP or Python. Name a .cu, .hip or .py file.")
    return source.language


def dialect_of(source: Source) -> Dialect:
    language = language_of(source)
    return "pallas" if language == "python" else language
