"""A GPU compiler that is set up for one chip, and the commands that build a program with it."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lanewise.errors import Unavailable
from lanewise.jobs.native_builds import Compilation
from lanewise.programs import Flags, NativeProgram
from lanewise.resources import Form
from lanewise.sources import PLAIN_CPP_SUFFIXES, UNIT_SUFFIXES, Source

_PLAIN = re.compile(r"[\w./=+-]+")
# How ptxas and lld say that device code calls into another translation unit.
_NEEDS_DEVICE_LINK = ("Unresolved extern function", "requires separate compilation", "undefined hidden symbol")
_NEEDS_EXACT_CHIP = re.compile(r"not supported on \.target|sm_\d+a\b|SM_\d+a")
_LISTING_OPTIONS = {
    "sass": ("-cubin", "-lineinfo"),
    "ptx": ("-ptx", "-lineinfo"),
    # Paths stay whole when they are not cut at the working folder.
    "amdgpu": ("-S", "--cuda-device-only", "-gline-tables-only", "-fdebug-compilation-dir=/"),
}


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
    fast_math: tuple[str, ...]
    register_limit: str = ""
    """The option, short of its number."""
    exact_chip: tuple[str, ...] = ()
    """In place of the first option, for instructions that later chips do not keep."""
    disassembler: str = ""

    def compile(self, program: NativeProgram, scratch: Path, *extra: str) -> Compilation:
        """Leaves one object file a unit in `scratch`, and stops at the first unit that fails."""
        flags, links = _with_plain_folders(program.flags, scratch)
        log = ""
        for number, unit in enumerate(program.units):
            result = self._compile_unit(unit, flags, scratch, "-c", *extra, "-o", str(scratch / f"{number}.o"))
            log += result.log
            if not result.succeeded:
                break
        return Compilation(result.compiler, result.succeeded, _without_links(log, links))

    def disassemble(self, program: NativeProgram, form: Form, scratch: Path) -> Compilation:
        if form == "sass" and not self.disassembler:
            raise Unavailable("SASS needs nvdisasm. Run `pip install nvidia-cuda-nvdisasm`, or ask for PTX.")
        flags, links = _with_plain_folders(program.flags, scratch)
        output = scratch / "listing"
        result = self._compile_unit(program.main, flags, scratch, *_LISTING_OPTIONS[form], "-o", str(output))
        if not result.succeeded:
            return replace(result, log=_without_links(result.log, links))
        if form != "sass":
            text = output.read_text(errors="replace")
        elif (listed := self._run([self.disassembler, "--print-code", "-gi", str(output)])).succeeded:
            text = listed.log
        else:
            raise Unavailable(f"{self.disassembler} cannot read what {result.compiler} made: {listed.log.strip()}")
        return replace(result, assembly=_without_links(text, links))

    def build(self, program: NativeProgram, libraries: Sequence[str], executable: Path, *extra: str) -> Compilation:
        scratch = executable.parent
        relocatable = [self.relocatable] if len(program.units) > 1 else []
        compiled = self.compile(program, scratch, *relocatable, *extra)
        if not compiled.succeeded:
            return compiled
        objects = [str(scratch / f"{number}.o") for number in range(len(program.units))]
        links = [*self.link_options, *(f"-l{library}" for library in libraries)]
        return self._run([self.path, *self.options, *relocatable, *objects, *links, "-o", str(executable)])

    def _compile_unit(self, unit: Source, flags: Flags, scratch: Path, *extra: str) -> Compilation:
        options, rest = self.options, [*self._unit_arguments(unit, flags, scratch), *extra]
        result = self._run([self.path, *options, *rest])
        if not result.succeeded and self.exact_chip and _NEEDS_EXACT_CHIP.search(result.log):
            options = (*self.exact_chip, *options[1:])
            result = self._run([self.path, *options, *rest])
        if not result.succeeded and any(sign in result.log for sign in _NEEDS_DEVICE_LINK):
            result = self._run([self.path, *options, *rest, self.relocatable])
        return result

    def _unit_arguments(self, unit: Source, flags: Flags, scratch: Path) -> list[str]:
        """nvcc and hipcc hand their arguments to a shell, so any that is not plain goes into a file instead."""
        in_file = [define for define in flags.defines if not _PLAIN.fullmatch(define)]
        arguments = replace(flags, defines=tuple(each for each in flags.defines if each not in in_file)).arguments()
        path = unit.path
        # Compiled as a main file, a header would draw warnings about `#pragma once` and all that it leaves unused.
        if in_file or path.suffix not in UNIT_SUFFIXES or not _PLAIN.fullmatch(str(path)):
            lines = [f"#define {define.replace('=', ' ', 1)}" + " 1" * ("=" not in define) for define in in_file]
            name = f"<{path}>" if '"' in str(path) else f'"{path}"'
            path = scratch / "unit.cpp"
            path.write_text("\n".join([*lines, f"#include {name}", ""]))
        if unit.path.suffix == ".c":
            language, arguments = "c", [each for each in arguments if not each.startswith("-std=")]
        else:
            # nvcc leaves a .cpp to the host compiler, where `__CUDACC__` is not defined. hipcc does not.
            is_host_only = self.language == "cu" and unit.path.suffix in PLAIN_CPP_SUFFIXES
            has_kernels = "__global__" in unit.text or "<<<" in unit.text
            language = "c++" if is_host_only and not has_kernels else self.language
        arguments += self.fast_math if flags.fast_math else []
        arguments += (
            [f"{self.register_limit}{flags.max_registers}"] if flags.max_registers and self.register_limit else []
        )
        return [*self.report_resources, *arguments, "-x", language, str(path)]

    def _run(self, command: list[str]) -> Compilation:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={**os.environ, "LC_ALL": "C"}
        )
        return Compilation(f"{self.name} {self.version}", done.returncode == 0, done.stdout.decode(errors="replace"))


def _with_plain_folders(flags: Flags, scratch: Path) -> tuple[Flags, dict[Path, Path]]:
    """The flags with a link for each oddly named include folder, and the folder behind each."""
    links = {_plain_link(each, scratch / f"include{at}"): each for at, each in enumerate(flags.include_dirs)}
    return replace(flags, include_dirs=tuple(links)), links


def _without_links(text: str, links: dict[Path, Path]) -> str:
    for link, folder in links.items():
        text = text.replace(f"{link}/", f"{folder}/")
    return text


def _plain_link(folder: Path, link: Path) -> Path:
    if _PLAIN.fullmatch(str(folder)):
        return folder
    link.symlink_to(folder)
    return link
