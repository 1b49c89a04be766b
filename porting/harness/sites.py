"""Calls from launch sites.

The host function that leads to a launch is called where it can be, so that its own arithmetic is checked too. Where it
takes what no harness can make, such as a tensor, the kernel is launched as that site would launch it.
"""

import math
import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from analyzers.cuda import ir
from analyzers.cuda.expressions import Expression, Symbol, leaves, substitute
from analyzers.cuda.launches import read_launch
from analyzers.cuda.scalars import integer_type
from analyzers.cuda.symbolic.demand import DemandEvaluator, Frame
from analyzers.cuda.unit import Unit
from analyzers.equivalence.search import InputSpace
from lanewise.inputs import Sizes, Variation
from porting.harness.calls import (
    Argument,
    BufferArgument,
    HarnessCall,
    NoHarness,
    NumberArgument,
    accessor_of,
    is_real,
    takes_buffer,
)
from porting.harness.conditions import Conditions, launches_from
from porting.harness.sizes import Uses, scaled_down
from porting.harness.spaces import NEGATIVE_INTEGERS, Kind, Parameters, real_number
from porting.harness.torch import dispatched_types

_MOST_ELEMENTS = 4 << 20
_WARP_SIZES = "C10_WARP_SIZE", "warpSize"
_WIDE_TYPE = re.compile(r"\b(size_t|ptrdiff_t|u?int64_t|long)\b")


def kind_of(unit: Unit, parameter: ir.Declaration, function: ir.Function) -> Kind | None:
    """None for what no harness can make."""
    base = parameter.type_name.underlying
    if takes_buffer(parameter):
        # Random bytes make no pointer.
        element = DemandEvaluator(unit).declared_type(parameter).element
        return None if element and element.holds_pointer else "buffer"
    if accessor_of(parameter.base):
        return "buffer" if function.is_kernel else None
    if not parameter.is_scalar:
        return None
    if is_real(base) or any(each.name == base for each in function.template_parameters):
        return "real"
    if integer_type(base):
        return "size"
    if base == "bool" or base.endswith("Stream_t"):
        return "flag" if base == "bool" else "stream"
    return "mode" if base.startswith("enum") or base.rpartition(":")[2] in unit.symbols.enumerations else None


def outermost_hosts(unit: Unit) -> dict[ir.Function, list[ir.Launch]]:
    """The host functions that a harness can call, with their launches. One that another calls may count on that."""

    def can_call(host: ir.Function) -> bool:
        is_member = host.is_in_class or host.is_qualified
        has_only_types = all(each.kind == "type_parameter" for each in host.template_parameters)
        kinds = [kind_of(unit, each, host) for each in host.parameters]
        is_host = not host.is_kernel and "__device__" not in unit.head(host)
        return is_host and has_only_types and not is_member and all(kinds) and "buffer" in kinds and host.name != "main"

    hosts = {each: [launch for launch, _ in launches_from(unit, each, {})] for each in unit.functions if can_call(each)}
    called = {callee for host in hosts for callee, _ in DemandEvaluator(unit).reach(host, {}) if callee is not host}
    return {host: launches for host, launches in hosts.items() if launches and host not in called}


class HarnessSite:
    """A host function, or one launch with the kernel that is to be launched so: its own, or a namesake."""

    def __init__(self, unit: Unit, function: ir.Function, launch: ir.Launch | None = None) -> None:
        self._unit, self.function, self._evaluator = unit, function, DemandEvaluator(unit)
        self._launch = read_launch(self._evaluator, launch) if launch else None
        self._launches: list[tuple[ir.Launch, Frame]] = (
            [(launch, {})] if launch else [*launches_from(unit, function, {})]
        )

    @cached_property
    def uses(self) -> Uses:
        uses = Uses(self._unit)
        for launch, frame in self._launches:
            uses.learn(launch, frame)
        return uses

    def learn(self, conditions: Conditions) -> Conditions:
        if self._launch:
            return conditions.learn_launch(self._unit, self._launch.node, {})
        return conditions.learn(self._unit, self.function)

    def space(self, conditions: Conditions) -> InputSpace:
        kernels = (kernel for launch, _ in self._launches for kernel in self._unit.kernels_of(launch))
        is_wide = any(_WIDE_TYPE.search(self._unit.text(each)) for each in kernels)
        wide = frozenset(each.name for each in self.function.parameters if _WIDE_TYPE.search(each.base))
        space = Parameters(self._kinds, self.uses, conditions, self._threads_at, wide if is_wide else None).space()
        if not (side := self._accessor_side(space.examples[0].sizes)):
            like_its_callers = (replace(space.examples[-1], sizes=each) for each in self._callers_sizes(space))
            return replace(
                space, examples=(*space.examples[:2], *like_its_callers, *space.examples[2:]), takes_large_integers=True
            )
        # Which size is which axis is known only to the host code, so all are made equal.
        example = replace(space.examples[1], sizes=dict.fromkeys(space.examples[0].sizes, side))
        return InputSpace(examples=(example,), choices=space.choices)

    def _callers_sizes(self, space: InputSpace) -> Iterator[Sizes]:
        """Those that the program itself passes to a host function, made small."""
        names = space.examples[0].sizes.keys()
        for _, call in [] if self._launch else self._unit.callers_of(self.function)[:1]:
            given = zip(self.function.parameters, call.arguments, strict=False)
            known = {each.name: self._evaluator.constant(value) for each, value in given if each.name in names}
            if any(known.values()) and known.keys() == names:
                yield from (scaled_down(known, most) for most in (128, 512))

    def kernel_choice(self) -> tuple[str, list[int]] | None:
        """The parameter by which a host function switches between kernels, and the values that it has cases for."""
        if len({launch.name for launch, _ in self._launches}) < 2:
            return None
        for switch in self.function.body.find(ir.Switch):
            if (chooser := ir.declaration_of(switch.condition)) and chooser in self.function.parameters:
                values = (self._evaluator.constant(each.label) for each in switch.cases if each.label)
                return chooser.name, [each for each in values if each is not None]
        return None

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        """By the host function's parameters, or by the names that a launch has for what it passes."""
        function, launch = self.function, self._launch
        kinds = {each.name: kind_of(self._unit, each, function) for each in function.parameters}
        if unmade := next((each for each in function.parameters if not kinds[each.name]), None):
            raise NoHarness(f"takes `{unmade.name}` as `{unmade.type}`, which a harness cannot make")
        if launch is None:
            return {name: kind for name, kind in kinds.items() if kind}
        found: dict[str, Kind] = {}
        for parameter, given in zip(function.parameters, launch.arguments, strict=False):
            if (kind := kinds[parameter.name]) == "size":
                found |= {each.name: "size" for each in sorted(leaves(given), key=lambda each: each.name)}
            elif kind:
                found[self._name_of(parameter, given)] = kind
        names = (name for axis in launch.axes for name in sorted(each.name for each in leaves(axis)))
        found |= {name: "size" for name in names if name not in found}
        return {name: kind for name, kind in found.items() if name not in _WARP_SIZES}

    def _name_of(self, parameter: ir.Declaration, given: Expression) -> str:
        return given.name if isinstance(given, Symbol) and parameter.is_scalar else parameter.name

    def _threads_at(self, sizes: Sizes) -> int:
        launches = (read_launch(self._evaluator, *each) for each in self._launches)
        return max(math.prod(_known(axis, sizes) or 1 for axis in launch.axes) for launch in launches)

    def _accessor_side(self, sizes: Sizes) -> int:
        if not (ranks := [found[1] for each in self.function.parameters if (found := accessor_of(each.base))]):
            return 0
        return min(max(sizes.values(), default=75), int((_MOST_ELEMENTS // 8) ** (1 / max(ranks))) - 1 | 1)

    def buffer_at(self, variation: Variation) -> BufferArgument:
        """Ample, since what a kernel writes beyond the original's reach shows when the whole buffer is compared."""
        sizes = variation.sizes
        if side := self._accessor_side(sizes):
            rank = max(found[1] for each in self.function.parameters if (found := accessor_of(each.base)))
            return BufferArgument(side**rank, (0, side), side=side)
        is_bold = variation.choices.get(NEGATIVE_INTEGERS)
        integers = (-100, 100) if is_bold else (0, max(min(sizes.values(), default=32), 1))
        extent = math.prod(max(size, 1) for name, size in sizes.items() if not self.uses.is_pitch(name))
        if extent > _MOST_ELEMENTS:
            return BufferArgument(extent + (1 << 20), integers)
        longest = max(sizes.values(), default=1)
        need = max(extent, self._threads_at(sizes), longest * longest if longest <= 1024 else 0)
        return BufferArgument(min(2 * need + 1024, max(_MOST_ELEMENTS, extent + 1024)), integers)

    def calls(self, variation: Variation, buffer: BufferArgument) -> list[HarnessCall]:
        """One for each type that it is dispatched for."""
        function, launch = self.function, self._launch
        own = [name for name, kind in self._kinds.items() if kind == "size" and name not in variation.choices]
        numbers = _renamed(variation.sizes, own) | {name: int(n) for name, n in variation.choices.items()}
        numbers |= dict.fromkeys(_WARP_SIZES, self._unit.chip.lanes)
        given = launch.arguments if launch else [Symbol(each.name) for each in function.parameters]

        def argument(at: int, parameter: ir.Declaration, expression: Expression) -> Argument:
            name = self._name_of(parameter, expression)
            match kind_of(self._unit, parameter, function):
                case "buffer":
                    return replace(buffer, count=0) if name in variation.choices else buffer
                case "size":
                    return NumberArgument(parameter.base, _number(expression, numbers))
                case "real":
                    return NumberArgument("float", real_number(at, variation.choices, name))
                case "flag":
                    return NumberArgument("bool", bool(variation.choices.get(name, True)))
                case "mode":
                    return NumberArgument(parameter.base, numbers.get(name, 0))
            return "0"

        arguments = tuple(map(argument, range(len(given)), function.parameters, given))
        call = HarnessCall(function, (), arguments, is_sparse=buffer.count > _MOST_ELEMENTS + 1024)
        if launch is None:
            return [replace(call, template_arguments=tuple("float" for _ in function.template_parameters))]
        shared = [launch.shared_bytes] if launch.node.configuration[2:] else []
        shape = tuple(_number(each, numbers) for each in (*launch.axes, *shared))
        call = replace(call, configuration="dim3({}, {}, {}), dim3({}, {}, {})" + ", {}" * len(shared), shape=shape)
        dtypes = dispatched_types(self._unit, launch.node)
        return [replace(call, template_arguments=launch.instance(function, each)) for each in dtypes]

    def names_instance(self, arguments: tuple[str, ...]) -> bool:
        written = self._launch.template_arguments if self._launch else ()
        return bool(written) and all(map(operator.eq, map(str, written), arguments))


def _known(expression: Expression, sizes: Sizes) -> int | None:
    given = {each: sizes[each.name] for each in leaves(expression) if each.name in sizes}
    bound = substitute(expression, given, wraps=False)
    return bound if isinstance(bound, int) else None


def _number(expression: Expression, sizes: Sizes) -> int:
    # The size of an element whose type is dispatched is at most a double's.
    sizes = sizes | {each.name: 8 for each in leaves(expression) if each.name.startswith("sizeof")}
    if (number := _known(expression, sizes)) is None:
        unknown = sorted(each.name for each in leaves(expression) if each.name not in sizes)
        raise NoHarness(f"is launched with `{unknown[0] if unknown else 'a size'}`, which has no value here")
    return number


def _renamed(sizes: Sizes, own_names: list[str]) -> Sizes:
    """A candidate may call the original's sizes something else."""
    if sizes.keys() >= set(own_names):
        return sizes
    if len(own_names) != len(sizes):
        raise NoHarness("is launched with other sizes in the candidate than in the original")
    return dict(zip(own_names, sizes.values(), strict=True))
