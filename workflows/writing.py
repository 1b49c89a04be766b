"""Puts new files on disk, and overwrites nothing unasked."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lanewise.errors import CannotRun
from lanewise.sources import Source
from workflows.files import Files


def is_current(file: Source, files: Files) -> bool:
    existing = files.find(file.path)
    return existing is not None and existing.text == file.text


def in_the_way(new: Sequence[Source], files: Files) -> list[Path]:
    """What writing them would overwrite. A file that already has its new text loses nothing."""
    taken = (file for file in new if files.exists(file.path) or os.path.lexists(file.path))
    return [file.path for file in taken if not is_current(file, files)]


def write(new: Sequence[Source], *, force: bool) -> None:
    files = Files()
    if (taken := in_the_way(new, files)) and not force:
        raise CannotRun(
            f"Nothing was written, because that would overwrite {', '.join(map(str, taken))}. "
            "Pass --force, or name another folder with -o."
        )
    for file in new:
        if not is_current(file, files):
            try:
                replace_file(file)
            except OSError as error:
                raise CannotRun(f"Cannot write {file.path}: {error.strerror}. Name another folder with -o.") from None


def replace_file(file: Source) -> None:
    """By rename, so that a full disk leaves no half file and a link is never written through."""
    file.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.path.parent, prefix=".lanewise-") as folder:
        draft = Path(folder, file.path.name)
        with draft.open("wb") as written:
            written.write(file.saved_text.encode(errors="replace"))
            written.flush()
            os.fsync(written.fileno())
        draft.replace(file.path)
