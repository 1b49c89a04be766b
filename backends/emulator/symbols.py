"""From places in an executable to lines of the user's own files."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanewise.programs import NativeProgram
from lanewise.spans import Span

_LINE = re.compile(r"(.+?):(\d+)")


class Lines:
    def __init__(self, executable: Path, returns: Iterable[int], program: NativeProgram, tree: Path) -> None:
        """`returns` are offsets of return addresses, each of which lies just past the call that is meant.

        The executable names its files without the `tree` that they were staged in.
        """
        offsets = sorted(set(returns) - {0})
        frames = _symbolize(executable, [offset - 1 for offset in offsets]) if offsets else []
        by_name = {str(source.path).removeprefix(str(tree)): source.path for source in program.sources}
        self._spans: dict[int, Span] = {}
        for offset, inlined in zip(offsets, frames, strict=False):
            places = (match for frame in inlined if (match := _LINE.match(frame)) and match[2] != "0")
            for place in places:
                if path := by_name.get(os.path.normpath(place[1])):
                    self._spans.setdefault(offset, Span(path, int(place[2])))

    def innermost(self, stack: Sequence[int]) -> Span | None:
        return next((self._spans[offset] for offset in stack if offset in self._spans), None)


def _symbolize(executable: Path, offsets: list[int]) -> list[list[str]]:
    """For each offset, `path:line` of it and of each call that it was inlined through. Nothing if no tool can tell."""
    if sys.platform == "darwin":
        text = _output(["atos", "-o", str(executable), "-i", "-fullPath", "--offset"], offsets)
        return [re.findall(r"\((/.*:\d+)\)$", group, re.MULTILINE) for group in text.strip().split("\n\n")]
    tool = shutil.which("llvm-addr2line") or shutil.which("addr2line")
    text = _output([tool, "-a", "-i", "-e", str(executable)], offsets) if tool else ""
    return [group.splitlines() for group in re.split(r"^0x[0-9a-f]+\n", text, flags=re.MULTILINE)[1:]]


def _output(command: list[str], offsets: list[int]) -> str:
    try:
        done = subprocess.run([*command, *map(hex, offsets)], capture_output=True, stdin=subprocess.DEVNULL)
    except OSError:
        return ""
    return os.fsdecode(done.stdout)
