"""A GPU compiler that is set up for one chip, and the commands that build a program with it."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise.jobs.native_builds import Compilation
from lanewise.programs import NativeProgram
from lanewise.sources import Source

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
        log = ""
        for number, unit in enumerate(program.units):
            command = [*self._unit_command(unit, program, scratch), *extra, "-o", str(scratch / f"{number}.o")]
            result = self._run(command)
            if not result.succeeded and any(sign in result.log for sign in _NEEDS_DEVICE_LINK):
                result = self._run([*command, self.relocatable])
            log += result.log
            if not result.succeeded:
                break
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

    def _unit_command(self, unit: Source, program: NativeProgram, scratch: Path) -> list[str]:
        path, flags = unit.path, program.flags.arguments()
        if path.suffix not in _UNIT_SUFFIXES:
            # Compiled as a main file, a header draws warnings about `#pragma once` and all that it leaves unused.
            path = scratch / "header.cpp"
            path.write_text(f'#include "{unit.path}"\n')
        if path.suffix == ".c":
            language, flags = "c", [flag for flag in flags if not flag.startswith("-std=")]
        else:
            # nvcc leaves a .cpp to the host compiler, where `__CUDACC__` is not defined. hipcc does not.
            is_host_only = self.language == "cu" and unit.path.suffix in (".cc", ".cpp", ".cxx")
            has_kernels = "__global__" in unit.text or "<<<" in unit.text
            language = "c++" if is_host_only and not has_kernels else self.language
        return [self.path, *self.options, *self.report_resources, *flags, "-c", "-x", language, str(path)]

    def _run(self, command: list[str]) -> Compilation:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={**os.environ, "LC_ALL": "C"}
        )
        return Compilation(f"{self.name} {self.version}", done.returncode == 0, done.stdout.decode(errors="replace"))


def answer(*command: str | Path) -> str | None:
    """What a quick command prints, or None if it fails or cannot start."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None
