"""A GPU compiler that is set up for one chip, and the commands that build a program with it."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lanewise.jobs.native_builds import Compilation
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import Source

_PLAIN = re.compile(r"[\w./=+-]+")
_UNIT_SUFFIXES = (".cu", ".hip", ".c", ".cc", ".cpp", ".cxx")
# How ptxas and lld say that device code calls into another translation unit.
_NEEDS_DEVICE_LINK = ("Unresolved extern function", "requires separate compilation", "undefined hidden symbol")


@dataclass(frozen=True)
class Compiler:
    name: str
    path: str
    version: str
    options: tuple[str, ...]
    """For every command: the chip, and where the toolkit lies."""
    language: str
    """What follows `-x` for device code."""
    report_resources: tuple[str, ...]
    relocatable: str
    """The option that lets device code call into other units."""
    link_options: tuple[str, ...]

    def compile(self, program: NativeProgram, scratch: Path, *extra: str) -> Compilation:
        """Leaves one object file a unit in `scratch`, and stops at the first unit that fails."""
        folders = {
            _plain_link(each, scratch / f"include{at}"): each for at, each in enumerate(program.flags.include_dirs)
        }
        flags, log = replace(program.flags, include_dirs=tuple(folders)), ""
        for number, unit in enumerate(program.units):
            command = [*self._unit_command(unit, flags, scratch), *extra, "-o", str(scratch / f"{number}.o")]
            result = self._run(command)
            if not result.succeeded and any(sign in result.log for sign in _NEEDS_DEVICE_LINK):
                result = self._run([*command, self.relocatable])
            log += result.log
            if not result.succeeded:
                break
        for link, folder in folders.items():
            log = log.replace(f"{link}/", f"{folder}/")
        return Compilation(result.compiler, result.succeeded, log)

    def build(self, program: NativeProgram, libraries: Sequence[str], executable: Path) -> Compilation:
        scratch = executable.parent
        relocatable = [self.relocatable] if len(program.units) > 1 else []
        compiled = self.compile(program, scratch, *relocatable)
        if not compiled.succeeded:
            return compiled
        objects = [str(scratch / f"{number}.o") for number in range(len(program.units))]
        links = [*self.link_options, *(f"-l{library}" for library in libraries)]
        return self._run([self.path, *self.options, *relocatable, *objects, *links, "-o", str(executable)])

    def _unit_command(self, unit: Source, flags: Flags, scratch: Path) -> list[str]:
        """nvcc and hipcc hand their arguments to a shell, so any that is not plain goes into a file instead."""
        in_file = [define for define in flags.defines if not _PLAIN.fullmatch(define)]
        arguments = replace(flags, defines=tuple(each for each in flags.defines if each not in in_file)).arguments()
        path = unit.path
        # Compiled as a main file, a header would draw warnings about `#pragma once` and all that it leaves unused.
        if in_file or path.suffix not in _UNIT_SUFFIXES or not _PLAIN.fullmatch(str(path)):
            lines = [f"#define {define.replace('=', ' ', 1)}" + " 1" * ("=" not in define) for define in in_file]
            name = f"<{path}>" if '"' in str(path) else f'"{path}"'
            path = scratch / "unit.cpp"
            path.write_text("\n".join([*lines, f"#include {name}", ""]))
        if unit.path.suffix == ".c":
            language, arguments = "c", [each for each in arguments if not each.startswith("-std=")]
        else:
            # nvcc leaves a .cpp to the host compiler, where `__CUDACC__` is not defined. hipcc does not.
            is_host_only = self.language == "cu" and unit.path.suffix in (".cc", ".cpp", ".cxx")
            has_kernels = "__global__" in unit.text or "<<<" in unit.text
            language = "c++" if is_host_only and not has_kernels else self.language
        return [self.path, *self.options, *self.report_resources, *arguments, "-c", "-x", language, str(path)]

    def _run(self, command: list[str]) -> Compilation:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={**os.environ, "LC_ALL": "C"}
        )
        return Compilation(f"{self.name} {self.version}", done.returncode == 0, done.stdout.decode(errors="replace"))


def _plain_link(folder: Path, link: Path) -> Path:
    if _PLAIN.fullmatch(str(folder)):
        return folder
    link.symlink_to(folder)
    return link


def answer(*command: str | Path) -> str | None:
    """What a quick command prints, or None if it fails or cannot start."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None
