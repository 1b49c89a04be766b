"""XLA's own estimate of a compiled program, read from its HLO text. The format is not documented."""

import math
import re
from collections.abc import Iterator
from typing import Any

from lanewise.jobs.tpu import XlaEstimate

_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r" = (.*?) ([a-z][a-z-]*)\(")
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
# These take no time of their own, or run alongside other work.
_FREE = re.compile(r"parameter|constant|bitcast|tuple|get-tuple-element|opt-barrier|.*-(start|done)")


def xla_estimate(compiled: Any) -> XlaEstimate:
    hlo = compiled.as_text()
    bodies = {name: body for _, name, body in _COMPUTATION.findall(hlo)}
    entry = next(name for is_entry, name, _ in _COMPUTATION.findall(hlo) if is_entry)
    costs = list(_costs(entry, bodies, 1))
    traffic = int((compiled.cost_analysis() or {}).get("bytes accessed", 0))
    return XlaEstimate(sum(cycles for cycles, _ in costs), sum(moved for _, moved in costs), traffic)


def _costs(name: str, bodies: dict[str, str], runs: int) -> Iterator[tuple[int, int]]:
    for line in bodies[name].splitlines():
        instruction = _INSTRUCTION.search(line)
        if not instruction or _FREE.fullmatch(instruction.group(2)):
            continue
        if cycles := re.search(r'"estimated_cycles":"(\d+)"', line):
            yield runs * int(cycles.group(1)), 0
        elif body := re.search(r"\bbody=%([\w.-]+)", line):
            yield from _costs(body.group(1), bodies, runs * _trips(line, bodies))
        elif instruction.group(2) != "custom-call" and "dynamic-update-slice" not in line.partition(" = ")[0]:
            yield 0, runs * 2 * _bytes(instruction.group(1))


def _trips(loop: str, bodies: dict[str, str]) -> int:
    """A loop whose length is not written in its condition counts once."""
    if known := re.search(r'"known_trip_count":\{"n":"(\d+)"', loop):
        return int(known.group(1))
    condition = re.search(r"\bcondition=%([\w.-]+)", loop)
    limits = re.findall(r"s32\[\]\S* constant\((\d+)\)", bodies[condition.group(1)]) if condition else []
    return int(limits[0]) if len(limits) == 1 else 1


def _bytes(shapes: str) -> int:
    arrays = _ARRAY.findall(shapes)
    return sum(int(bits or 8) * math.prod(map(int, filter(None, sizes.split(",")))) // 8 for bits, sizes in arrays)
