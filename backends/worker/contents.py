"""The files that a place has been sent, by the hash of their content, so that none travels twice."""

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

_MAX_BYTES = 1 << 30
_UNUSED_SECONDS = 14 * 24 * 3600
_IN_USE_SECONDS = 600


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Contents:
    """Several workers may share the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, digest: str) -> Path:
        return self._folder / digest

    def lacking(self, digests: Iterable[str]) -> list[str]:
        """Marks the others as used."""
        missing = []
        for digest in dict.fromkeys(digests):
            try:
                os.utime(self.path(digest))
            except OSError:
                missing.append(digest)
        return missing

    def keep(self, files: Iterable[bytes]) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._make_room()
        for data in files:
            descriptor, draft = tempfile.mkstemp(dir=self._folder)
            try:
                with open(descriptor, "wb") as file:
                    file.write(data)
                os.rename(draft, self.path(digest_of(data)))
            except OSError:
                os.unlink(draft)
                raise

    def _make_room(self) -> None:
        kept = []
        for entry in os.scandir(self._folder):
            with contextlib.suppress(OSError):
                kept.append((time.time() - entry.stat().st_mtime, entry.stat().st_size, entry.path))
        total = 0
        for age, size, path in sorted(kept):
            total += size
            if age > _UNUSED_SECONDS or (total > _MAX_BYTES and age > _IN_USE_SECONDS):
                with contextlib.suppress(OSError):
                    os.unlink(path)
