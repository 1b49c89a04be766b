"""A task workspace on disk. Every file is replaced whole, so a run may be killed at any point."""

import contextlib
import csv
import hashlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from lanewise.errors import CannotRun
from lanewise.sources import Source
from workflows.files import Files
from workflows.loop.candidates import FORMAT_VERSION, Author, Candidate
from workflows.tree import LEDGER_NAME
from workflows.writing import replace_file

_FOLDERS = ("docs", "runs", "outputs", "profile")
_OWN_FILES = ("contract.toml", "benchmark.csv", "report.html", "docs/draft.md", "docs/plan.md")
_COLUMNS = ("id", "parent", "author", "title", "status", "decision", "value", "unit", "origin", "tokens", "why")


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:20]


@contextlib.contextmanager
def open_ledger(folder: Path) -> Iterator["Ledger"]:
    """The lock goes with its process, however that ends."""
    try:
        # A contract may be written first. Anything else of these names is somebody's own.
        taken = [name for name in _OWN_FILES[1:] if os.path.lexists(folder / name)]
        if taken and not (folder / LEDGER_NAME).exists():
            raise CannotRun(f"{folder} is no task workspace, and has a {taken[0]} of its own. Name another with -o.")
        for name in _FOLDERS:
            (folder / name).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", timeout=0)
        lock.acquire()
    except Timeout:
        raise CannotRun(f"Another run is using {folder}. Wait for it, or name another folder with -o.") from None
    except OSError as error:
        raise CannotRun(f"Cannot use {folder}: {error.strerror}. Name another folder with -o.") from None
    try:
        yield Ledger(folder)
    finally:
        lock.release()


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.candidates = {each.id: each for each in self._stored()}
        self._save()

    def add(
        self, source: Source, problem: str, parent: str | None, author: Author, title: str, **more: Any
    ) -> Candidate:
        """Or returns the one that has this text already."""
        digest = digest_of(source.text)
        if known := next((c for c in self.candidates.values() if (c.problem, c.digest) == (problem, digest)), None):
            if not (self.folder / known.source).exists():
                self.write(known.source, source.text)
            return known
        number = 1 + max((int(name[1:]) for name in self.candidates if name[1:].isdigit()), default=0)
        name = f"c{number:04}"
        path = f"runs/{name}/{source.path.name}"
        self.write(path, source.text)
        new = Candidate(
            id=name, parent=parent, problem=problem, author=author, title=title, source=path, digest=digest, **more
        )
        return self.update(new)

    def update(self, candidate: Candidate, **changes: Any) -> Candidate:
        self.candidates[candidate.id] = candidate.model_copy(update=changes)
        self._save()
        return self.candidates[candidate.id]

    def text_of(self, candidate: Candidate) -> str:
        text = self.read(candidate.source)
        if digest_of(text) != candidate.digest:
            raise CannotRun(
                f"{self.folder / candidate.source} is not the text that was checked. Put it back, or start in another "
                "folder with -o."
            )
        return text

    def read(self, name: str) -> str:
        found = Files().find(self.folder / name)
        return found.text if found else ""

    def write(self, name: str, text: str, newline: str = "\n") -> Source:
        source = Source(self.folder / name, text, newline)
        try:
            replace_file(source)
        except OSError as error:
            raise CannotRun(f"Cannot write {source.path}: {error.strerror}. What was finished is kept.") from None
        return source

    def _stored(self) -> Iterator[Candidate]:
        for number, line in enumerate(self.read(LEDGER_NAME).split("\n"), 1):
            where = f"{self.folder / LEDGER_NAME}:{number}"
            try:
                if line.strip() and json.loads(line)["version"] > FORMAT_VERSION:
                    raise CannotRun(f"{where} is from a later Lanewise. Upgrade this one.")
                yield from [Candidate.model_validate_json(line)] if line.strip() else ()
            except (ValueError, ValidationError, LookupError, TypeError):
                raise CannotRun(f"{where} is not a candidate. Mend or delete that line; nothing was changed.") from None

    def _save(self) -> None:
        self.write(LEDGER_NAME, "".join(f"{each.model_dump_json()}\n" for each in self.candidates.values()))
        table = io.StringIO()
        writer = csv.DictWriter(table, _COLUMNS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for each in self.candidates.values():
            row = each.model_dump() | (each.figure.model_dump() if each.figure else {})
            writer.writerow({key: _as_text(value) for key, value in row.items()})
        self.write("benchmark.csv", table.getvalue())


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts as a formula does."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
