"""Has a CUDA or HIP program report what it launches and copies back, on a device as in the emulator.

Every line keeps its number.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import resources

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice, apply_splices
from lanewise.programs import NativeProgram
from lanewise.sources import Source

HEADER = "lanewise_probe.h"
WATCHED_CALLS = (
    r"(?:cuda|hip)(Malloc(?:Managed|Async|Pitch)?|Free(?:Async)?|Memcpy(?:Async|2D|FromSymbol)?|DeviceReset)"
)

_WATCHED = re.compile(WATCHED_CALLS)
_BEFORE_A_STATEMENT = frozenset({";", "{", "}", ":", "else", "do"})
_CONTROLS = frozenset({"if", "constexpr", "for", "while"})


def header_text() -> str:
    return (resources.files(__package__) / "probe.h").read_text()


def with_probes(program: NativeProgram) -> NativeProgram:
    header = Source(program.main.path.with_name(HEADER), header_text())
    units = tuple(_probed(unit, header, is_main=unit is program.main) for unit in program.units)
    return replace(program, units=units, headers=(*(_probed(each, header) for each in program.headers), header))


def _probed(source: Source, header: Source, *, is_main: bool = False) -> Source:
    code = Code(source.text)
    splices = [*_calls(code), *_launches(code)]
    if source.path.suffix == ".c" or not (splices or is_main):
        return source
    # A header may be read by C, or inside `extern "C"`.
    include = f'extern "C++" {{\n#include "{os.path.relpath(header.path, source.path.parent)}"\n}}\n#line 1\n'
    return replace(source, text=include + apply_splices(source.text, splices))


def _calls(code: Code) -> Iterator[Splice]:
    for index, token in enumerate(code.tokens):
        call = _WATCHED.fullmatch(token.text) if token.kind == "word" and code.at(index + 1) == "(" else None
        if call and code.at(index - 1) not in ("define", ".", "->"):
            yield Splice(token.start, token.end, f"probed::{call[1]}")


def _launches(code: Code) -> Iterator[Splice]:
    """Only a launch that is a whole statement can have a loop put around it."""
    for index, token in enumerate(code.tokens):
        if token.kind == "launch_open":
            first = _start_of_name(code, index)
            name, streams = range(first, index), code.arguments(index)[3:]
        elif token.text == "hipLaunchKernelGGL" and len(arguments := code.arguments(index + 1)) >= 5:
            first, name, streams = index, arguments[0], arguments[4:5]
        else:
            continue
        if name and len(streams) < 2 and _starts_a_statement(code, first):
            stream = _words(code, streams[0]) if streams else "0"
            start = code.tokens[first].start
            yield Splice(start, start, f"PROBE_LAUNCH(({stream}), {_words(code, name)}) ")


def _words(code: Code, indices: range) -> str:
    return " ".join(map(code.at, indices))


def _start_of_name(code: Code, end: int) -> int:
    index, depth = end - 1, 0
    while index >= 0 and code.at(index) not in (";", "{", "}"):
        if code.at(index) in (")", "]") and index in code.partners:
            index = code.partners[index]
            if not depth and code.at(index) == "(":
                return index
        else:
            depth += {">": 1, ">>": 2, "<": -1}.get(code.at(index), 0)
            if not depth and code.tokens[index].kind == "word" and code.at(index - 1) not in ("::", "##", ".", "->"):
                return index
        index -= 1
    return end


def _starts_a_statement(code: Code, first: int) -> bool:
    before = first - 1
    if code.at(before) == ")" and before in code.partners:
        before = code.partners[before] - 1
        return code.at(before) in _CONTROLS or code.at(before - 1) == "define"
    is_after_directive = code.tokens[before].kind == "directive_end"
    return is_after_directive or code.at(before) in _BEFORE_A_STATEMENT or code.at(before - 1) == "define"
