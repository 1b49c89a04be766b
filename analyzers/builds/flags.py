"""The part of a compiler's command line that says what a source means, and cannot make it run or write anything."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from lanewise.programs import Flags

_OPTION = re.compile(
    r"(?P<include>-I|-isystem|-iquote|--include-path|--system-include)|(?P<define>-D|--define-macro)"
    r"|(?P<undefine>-U|--undefine-macro)|(?P<standard>--?std)|(?P<host>-Xcompiler|--compiler-options)"
    r"|(?P<registers>--?maxrregcount)"
)
# nvcc hands its arguments to a shell inside double quotes, where these would run a command.
_RUNS_IN_A_SHELL = re.compile(r"[`$\\\n\r\0]")
_DEFINE = re.compile(r'\w+(\([\w., ]*\))?(=([^"]*|"[\w ./:+-]*"))?')
_FAST_MATH = frozenset({"--use_fast_math", "-use_fast_math", "-ffast-math"})
_STANDARD = re.compile(r"(?:c|gnu)\+\+(\w\w)")
_STANDARD_YEARS = {"17": "17", "1z": "17", "20": "20", "2a": "20", "23": "23", "2b": "23"}


def read_flags(arguments: Iterable[str], folder: Path) -> Flags:
    """Include folders, macros, the language standard, a limit on registers and fast math.

    Relative paths start at `folder`.
    """
    arguments, max_registers = list(arguments), 0
    include_dirs: list[Path] = []
    defines: dict[str, str] = {}
    standard = Flags().standard
    for option, value in _options(iter(arguments)):
        if _RUNS_IN_A_SHELL.search(value):
            continue
        if option == "include" and '"' not in value:
            include_dirs += [Path(os.path.normpath(folder / part)) for part in value.split(",") if part]
        elif option == "define" and _DEFINE.fullmatch(value):
            defines[value.partition("=")[0]] = value
        elif option == "undefine":
            defines.pop(value, None)
        elif option == "registers" and value.isdecimal():
            max_registers = int(value)
        elif option == "standard" and (year := _STANDARD.fullmatch(value)):
            # Current CUDA and ROCm libraries need C++17, so an older standard is raised to it.
            standard = f"c++{_STANDARD_YEARS.get(year[1], '17')}"
    fast_math = not _FAST_MATH.isdisjoint(arguments)
    return Flags(tuple(dict.fromkeys(include_dirs)), tuple(defines.values()), standard, max_registers, fast_math)


def split_command(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def _options(arguments: Iterator[str]) -> Iterator[tuple[str, str]]:
    for argument in arguments:
        if option := _OPTION.match(argument):
            value = argument[option.end() :].removeprefix("=") or next(arguments, "")
            if option.lastgroup == "host":
                yield from _options(iter(re.split(r"[, ]", value)))
            else:
                yield option.lastgroup or "", value
