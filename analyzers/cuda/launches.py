"""What launch sites and launch comments say of a kernel, as plain data that outlives the syntax."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeAlias

from tree_sitter import Node

from analyzers.cuda.evaluation import Evaluator, Frame
from analyzers.cuda.expressions import leaves
from analyzers.cuda.slices import Outline, Placed, Slice, Text
from analyzers.cuda.syntax import ancestors, field, parts, template_arguments, unwrapped
from analyzers.cuda.unit import Function, Launch, Unit
from lanewise.chips import Gpu
from lanewise.spans import Span

Shape: TypeAlias = tuple[int, int, int]

_MAX_CALLERS = 2
"""How many functions up a launch's parameters are followed."""
_MAX_FRAMES = 16
_BRANCHES = ("if_statement", "switch_statement", "conditional_expression")
_COMMENT = re.compile(r"lanewise:\s*launch\b\s*([\w:]+)?\s*(<(?!<).*?>)??\s*<<<(.+)>>>\s*\((.*)\)")
_GIVEN_NUMBER = re.compile(r"(\w+)\s*=\s*(\d+)\s*(?=,|$)")


@dataclass(frozen=True)
class Configuration:
    """How a kernel is launched. None stands for what is not known."""

    block: Shape | None = None
    grid: Shape | None = None
    shared_bytes: int | None = None
    """Dynamic shared memory."""
    template_arguments: tuple[int | str | None, ...] = ()
    """Each is a value, or a type's name."""
    arguments: tuple[int | str | None, ...] = ()
    """Each is a value, or for a pointer the name of the type that it points at."""
    named_arguments: tuple[tuple[str, int], ...] = ()

    @property
    def threads(self) -> int | None:
        return math.prod(self.block) if self.block else None


Launched: TypeAlias = tuple[tuple[str, tuple[Configuration, ...]], ...]
"""Kernels by name, each with the distinct ways that it is launched."""


@dataclass(frozen=True)
class Site:
    kernel: str
    namespace: str
    """The last one that the launch names before the kernel, if any."""
    configuration: Configuration
    block_span: Span
    shared_span: Span
    is_conditional: bool
    """Whether it stands in a branch, which may be there to rule it out."""


class Launches:
    """All that a translation unit makes."""

    def __init__(self, outline: Outline, chip: Gpu) -> None:
        self._outline = outline
        self.sites = list(_launch_sites(outline, chip))
        """A site's spans are its slice's."""
        self._by_kernel: dict[str, list[tuple[Slice, Site]]] = {}
        for cut, site in self.sites:
            self._by_kernel.setdefault(site.kernel, []).append((cut, site))
        self._names = frozenset(self._by_kernel)

    def of(self, root: int) -> Launched:
        """Of the kernels that one piece defines."""
        place = self._outline.placed[root]
        return tuple((name, self._configurations(name, place)) for name in sorted(self._names & place.piece.words))

    def _configurations(self, name: str, kernel: Placed) -> tuple[Configuration, ...]:
        sites = (site for cut, site in self._by_kernel[name] if self._reaches(cut, site, kernel))
        return tuple(dict.fromkeys(site.configuration for site in sites))

    def _reaches(self, cut: Slice, site: Site, kernel: Placed) -> bool:
        """Versions of a kernel often share a name, each in a namespace of its own."""
        if self._definitions[site.kernel] < 2:
            return True
        if site.namespace:
            return any(site.namespace in re.findall(r"\w+", each) for each in kernel.namespaces[-1:])
        return cut.places[cut.text.root].namespaces == kernel.namespaces

    @cached_property
    def _definitions(self) -> Counter[str]:
        pieces = (self._outline.placed[root].piece for root in self._outline.kernels)
        return Counter(name for piece in pieces if piece.is_function for name in piece.names)


def configurations_of(kernel: Function, launched: Launched, text: Text, chip: Gpu) -> list[Configuration]:
    """From its comments and its launches. A launch with another number of arguments is an overload's."""
    counts = range(sum(each.value is None for each in kernel.parameters), len(kernel.parameters) + 1)
    return [
        *_commented(text, chip),
        *(each for each in dict(launched).get(kernel.name, ()) if len(each.arguments) in counts),
    ]


def _launch_sites(outline: Outline, chip: Gpu) -> Iterator[tuple[Slice, Site]]:
    for root in sorted(outline.having("<<<", "hipLaunchKernelGGL")):
        wanted = callers = {root}
        for _ in range(_MAX_CALLERS + 1):
            cut = outline.slice(root, outline.needs(wanted))
            sites, waiting = _sites(cut.text, chip)
            if not waiting or not (callers := outline.callers(waiting) - wanted):
                break
            wanted = wanted | callers
        yield from ((cut, site) for site in sites)


@lru_cache(maxsize=4096)
def _sites(text: Text, chip: Gpu) -> tuple[tuple[Site, ...], frozenset[str]]:
    """The root's launches, and the functions whose callers would tell more of them."""
    unit, roots = text.parse(chip)
    reader = _Reader(unit)
    sites = [site for launch in unit.launches if launch.enclosing in roots for site in reader.sites(launch)]
    return tuple(dict.fromkeys(sites)), frozenset(reader.waiting)


@lru_cache(maxsize=1024)
def _commented(text: Text, chip: Gpu) -> tuple[Configuration, ...]:
    """From the root's `lanewise: launch` comments, each read as the launch that it stands for."""
    found = []
    for _, templates, written, arguments in _COMMENT.findall(text.parts[text.root]):
        numbers = _GIVEN_NUMBER.findall(arguments)
        constants = "".join(f"const int {name} = {value}; " for name, value in numbers)
        written = re.sub(r"(^|,)\s*\((?=[^(),]+,)", r"\1dim3(", written)
        launcher = f"void launcher() {{ {constants}kernel{templates}<<<{written}>>>(); }}"
        sites, _ = _sites(text._replace(parts=(*text.parts, launcher), root=len(text.parts)), chip)
        named = tuple((name, int(value)) for name, value in numbers)
        found += [replace(site.configuration, named_arguments=named) for site in sites]
    return tuple(found)


class _Reader:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._evaluator = unit, Evaluator(unit)
        self.waiting: set[str] = set()

    def sites(self, launch: Launch) -> Iterator[Site]:
        if launch.node.has_error or not launch.enclosing:
            return
        span, (grid, block, *rest) = self._unit.syntax.span, launch.configuration
        is_conditional = any(each.type in _BRANCHES for each in ancestors(launch.node))
        namespace = "".join(
            re.findall(r"(\w+)\s*::\s*\w+\s*$", self._unit.syntax.text(launch.callee).partition("<")[0])
        )
        frames = self._frames(launch.enclosing, _MAX_CALLERS) if self._takes_parameters(launch) else [{}]
        for frame in frames:
            configuration = Configuration(
                self._evaluator.known_shape(block, frame),
                self._evaluator.known_shape(grid, frame),
                self._evaluator.constant(rest[0], frame) if rest else 0,
                tuple(self._template_argument(each, frame) for each in launch.template_arguments),
                tuple(self._argument(each, frame) for each in launch.arguments),
            )
            yield Site(
                launch.kernel,
                namespace,
                configuration,
                span(block),
                span((rest or [block])[0]),
                is_conditional or bool(frame),
            )

    def _takes_parameters(self, launch: Launch) -> bool:
        """Whether its block or its template arguments come from the caller."""
        evaluator = self._evaluator
        values = (*evaluator.dim3(launch.configuration[1]), *map(evaluator.expression, launch.template_arguments))
        return any(
            each.declaration and each.declaration.kind == "parameter" for value in values for each in leaves(value)
        )

    def _frames(self, function: Function, depth: int) -> list[Frame]:
        unit = self._unit
        calls = [(caller, call) for caller, call in unit.callers_of(function) if caller is not function]
        if not calls and depth:
            self.waiting.add(function.name)
        frames = [
            self._evaluator.enter(function, field(call, "function"), parts(field(call, "arguments")), outer)
            for caller, call in (calls[:_MAX_FRAMES] if depth else ())
            for outer in (self._frames(caller, depth - 1) if caller.name != "main" else [{}])
        ]
        return frames[:_MAX_FRAMES] or [{}]

    def _template_argument(self, node: Node, frame: Frame) -> int | str | None:
        value = self._evaluator.constant(node, frame)
        if value is None and node.type == "type_descriptor" and not field(node, "declarator"):
            return self._unit.names.underlying(field(node, "type"))
        return value

    def _argument(self, node: Node, frame: Frame) -> int | str | None:
        node, names = unwrapped(node), self._unit.names
        cast = field(node, "type") or next(iter(template_arguments(field(node, "function"))), None)
        if cast and self._unit.syntax.text(field(cast, "declarator")).count("*") == 1:
            return names.underlying(field(cast, "type"))
        declaration = names.resolve(node) if node.type == "identifier" else None
        if declaration and declaration.pointers == 1:
            return names.underlying_base(declaration)
        return self._evaluator.constant(node, frame)
