"""`compile_commands.json`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from analyzers.builds.flags import split_command
from lanewise.errors import CannotRun


@dataclass(frozen=True)
class Command:
    folder: Path
    written: str | tuple[str, ...]

    @property
    def arguments(self) -> list[str]:
        return split_command(self.written) if isinstance(self.written, str) else list(self.written)


class Database:
    def __init__(self, path: Path, data: bytes) -> None:
        try:
            entries = json.loads(data)
            if not isinstance(entries, list):
                raise ValueError("it is no list")
        except (ValueError, RecursionError) as error:
            raise CannotRun(f"{path} is not a compile database: {error}. Generate it again, or delete it.") from None
        self.commands: dict[Path, Command] = {}
        for entry in entries:
            match entry:
                case {"file": str(file), "arguments": list(written)} | {"file": str(file), "command": str(written)}:
                    folder = path.parent / str(entry.get("directory", ""))
                    command = Command(folder, written if isinstance(written, str) else tuple(map(str, written)))
                    self.commands.setdefault(Path(os.path.normpath(folder / file)), command)

    def nearest(self, path: Path) -> Command | None:
        """For a header or a port, which no database lists: the command of the file that is most like it."""

        def likeness(listed: Path) -> tuple[bool, int, bool]:
            same_stem = listed.name.partition(".")[0] == path.name.partition(".")[0]
            return listed.suffix in (".cu", ".hip"), len(os.path.commonpath([listed, path])), same_stem

        return self.commands[max(self.commands, key=likeness)] if self.commands else None
