"""What every tuning works from, and what it gives."""

from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from analyzers.cuda.caching import lex
from analyzers.cuda.evaluation import Evaluator, Frame
from analyzers.cuda.expressions import BLOCK_SIZE, THREAD, Expression, Symbol, leaves, substitute
from analyzers.cuda.unit import Function, Launch, Unit
from analyzers.splices import Splice
from lanewise.chips import Gpu
from lanewise.programs import NativeProgram
from lanewise.sources import Source
from lanewise.spans import Span

BLOCK = Symbol("blockIdx.x")
GRID_SIZE = Symbol("gridDim.x")


@dataclass(frozen=True)
class Offer:
    name: str
    title: str
    span: Span
    kernel: str
    splices: tuple[Splice, ...]


class NotWritten(Exception):
    """What would have to change lies in a header, or in a macro's body."""


@dataclass(frozen=True)
class Subject:
    program: NativeProgram
    unit: Unit
    chip: Gpu

    @property
    def source(self) -> Source:
        return self.program.main

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.unit)

    def launches(self, kernel: Function) -> list[Launch]:
        """All of them, or none if it is also named where no launch is read: by address, elsewhere, or under `#if`."""
        own = self.unit.launches_of(kernel)
        known = len(self.unit.overloads(kernel.name)) + sum(each.kernel == kernel.name for each in self.unit.launches)
        written = sum(token.text == kernel.name for source in self.program.sources for token in lex(source).tokens)
        return own if written <= known and all(len(self.unit.kernels_of(each)) == 1 for each in own) else []

    def block_shapes(self, kernel: Function) -> list[tuple[int, int, int]]:
        """Of all its launches, or none if any is unknown."""
        shapes = [self.evaluator.block_shape(launch) for launch in self.launches(kernel)]
        return list(filter(None, shapes)) if all(shapes) else []

    def frames(self, kernel: Function) -> list[Frame]:
        return [self.evaluator.enter(kernel, each.callee, [], {}) for each in self.unit.launches_of(kernel)]

    def frame(self, kernel: Function) -> Frame:
        return next(iter(self.frames(kernel)), None) or self.evaluator.enter(kernel, None, [], {})

    def offsets(self, node: Node) -> tuple[int, int]:
        """Where a node is written. It may be a whole macro, but not a part of one."""
        expansion = self.unit.syntax.expansion
        source, start, end = expansion.origin(node.start_byte, node.end_byte)
        neighbours = (each for each in (node.prev_sibling, node.next_sibling) if each)
        beside = (expansion.origin(each.start_byte, each.end_byte) for each in neighbours)
        if source is not self.source or any(
            it is source and first < end and start < last for it, first, last in beside
        ):
            raise NotWritten
        return start, end

    def written(self, node: Node) -> str:
        return self.source.text[slice(*self.offsets(node))]

    def operand(self, node: Node) -> str:
        """As it is written, and in brackets if an operator beside it could split it."""
        is_loose = node.type in ("binary_expression", "conditional_expression", "assignment_expression")
        return f"({self.written(node)})" if is_loose else self.written(node)

    def replace(self, node: Node, text: str) -> Splice:
        return Splice(*self.offsets(node), text)

    def offer(self, name: str, title: str, at: Node, kernel: Function, *splices: Splice) -> Offer:
        return Offer(name, title, self.source.span(*self.offsets(at)), kernel.name, splices)


def is_global_index(expression: Expression) -> bool:
    """Whether it comes to `blockIdx.x * blockDim.x + threadIdx.x`, however it is spelt."""
    return all(
        substitute(expression, {BLOCK: block, BLOCK_SIZE[0]: size, THREAD[0]: thread}) == block * size + thread
        for block, size, thread in ((0, 64, 1), (7, 96, 95), (1009, 1024, 513))
    )


def is_grid_stride(expression: Expression) -> bool:
    return all(
        substitute(expression, {GRID_SIZE: grid, BLOCK_SIZE[0]: size}) == grid * size
        for grid, size in ((7, 96), (1009, 1024))
    )


def varies_by_thread(expression: Expression) -> bool:
    return not leaves(expression).isdisjoint(THREAD)
