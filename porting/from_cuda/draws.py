"""The calls of a launcher that a port is compared on, and the `main` that makes them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lanewise.chips import Gpu
from lanewise.programs import NativeProgram
from porting.from_cuda.interface import Array, Interface
from porting.from_cuda.launchers import Launcher, example_scalars
from porting.from_cuda.sizes import Sizes
from porting.from_cuda.trimming import trimmed
from porting.harness.calls import in_braces
from porting.harness.comments import c_type
from porting.harness.pairing import Side

_SPARE, _MOST_ELEMENTS = 2048, 4 << 20


@dataclass(frozen=True)
class Values:
    label: str
    floats: tuple[float, float]
    integers: tuple[int, int]
    flips_flags: bool = False


_SIGNED = Values("signed values", (-2, 2), (-100, 300))
_POSITIVE = Values("positive values", (0.05, 1), (1, 100), flips_flags=True)
_LARGE = Values("large values", (-40, 40), (-(2**31), 2**31))
_SMALL = Values("small values", (-0.01, 0.01), (-2, 4))


@dataclass(frozen=True)
class Buffer:
    array: Array
    count: int
    """With some to spare, where a stray write shows. No two buffers have as many bytes, so a copy tells whose it is."""


@dataclass(frozen=True)
class Draw:
    sizes: Sizes
    values: Values
    scalars: dict[str, bool | int | float]
    buffers: tuple[Buffer, ...]


def bytes_of(dtype: str) -> int:
    return max(int("".join(filter(str.isdigit, dtype)) or 8) // 8, 1)


def draws(launcher: Launcher, interface: Interface, *, is_tame: bool) -> list[Draw]:
    """Each kind of values at the smallest sizes, and one at each of the others. Tame ones suit almost any kernel."""
    smallest, *others = sorted(interface.trials, key=lambda sizes: math.prod(sizes.values()))
    kinds = (_POSITIVE, _POSITIVE) if is_tame else (_SIGNED, _POSITIVE, _LARGE, _SMALL)
    wanted = [(smallest, values) for values in kinds] + [(sizes, kinds[0]) for sizes in others]
    taken: set[int] = set()
    found = []
    for sizes, values in wanted:
        scalars = example_scalars(launcher) | interface.scalars
        flipped = {name: not each for name, each in scalars.items() if values.flips_flags and isinstance(each, bool)}
        found.append(Draw(sizes, values, scalars | flipped, tuple(_buffers(launcher, interface, sizes, taken))))
    return found


def _buffers(launcher: Launcher, interface: Interface, sizes: Sizes, taken: set[int]) -> Iterator[Buffer]:
    """One of unknown length is ample."""
    arrays = {
        each.name: Array(each.name, each.dtype, (), False, False)
        for each in launcher.parameters
        if each.kind == "buffer"
    }
    arrays |= {array.name: array for array in interface.arrays}
    known = max((array.count_at(sizes) for array in arrays.values()), default=1)
    ample = min(max(4 * math.prod(sizes.values()), known), max(_MOST_ELEMENTS, known))
    for array in arrays.values():
        count = (array.count_at(sizes) if array.shape else ample) + _SPARE
        count += -count % 16
        while count * bytes_of(array.dtype) in taken:
            count += 16
        taken.add(count * bytes_of(array.dtype))
        yield Buffer(array, count)


def harnessed(launcher: Launcher, calls: Sequence[Draw], chip: Gpu) -> NativeProgram:
    statements = "".join(_call(launcher, draw) for draw in calls)
    return Side(trimmed(launcher), chip).running(statements, "lanewise_witness.h")


def _call(launcher: Launcher, draw: Draw) -> str:
    function, is_hip = launcher.function, launcher.program.main.language == "hip"
    lines, after = [], []
    for buffer in draw.buffers:
        array, own = buffer.array, f"lanewise_{buffer.array.name}"
        count, (low, high) = array.count_at(draw.sizes), _range(array, draw)
        made = f"{buffer.count}, {{{float(low)}, {float(high)}}}, {count * array.is_distinct}"
        lines.append(f"lanewise_harness::Witnessed<{c_type(array.dtype, is_hip)}> {own}({made});")
        if array.is_symbol:
            lines.append(f"{own}.give_to({array.name}, {count});")
            after.append(f"{own}.take_from({array.name}, {count});")
    numbers = {**draw.scalars, **draw.sizes}
    arguments = (
        f"lanewise_{each.name}" if each.kind == "buffer" else repr(numbers.get(each.name, 0)).lower()
        for each in launcher.parameters
    )
    types = f"<{', '.join('float' for _ in function.template_parameters)}>" if function.template_parameters else ""
    lines += [f"{function.qualified_name}{types}({', '.join(arguments)});", *after]
    return in_braces(lines)


def _range(array: Array, draw: Draw) -> tuple[float, float]:
    if array.below:
        return 0, array.below.at(draw.sizes)
    if "float" in array.dtype:
        return draw.values.floats
    low, high = (0, 2) if array.dtype == "bool" else draw.values.integers
    # The port holds these in 32 bits.
    return (max(low, -1000 * (array.dtype == "int64")), min(high, 1000)) if "64" in array.dtype else (low, high)
