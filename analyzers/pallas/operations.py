"""What the rules about a kernel's operations share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lanewise.kernels import Buffer, Kernel, Operand, Operation, Refusal
from lanewise.spans import Span


class Placed(NamedTuple):
    kernel: Kernel
    operation: Operation

    @property
    def span(self) -> Span:
        return self.operation.span or self.kernel.span

    def buffer(self, operand: Operand) -> Buffer | None:
        return None if operand.buffer is None else self.kernel.buffers[operand.buffer]


def operations_of(kernel: Kernel, *primitives: str) -> Iterator[Placed]:
    """Those of these primitives, or all."""
    return (Placed(kernel, each) for each in kernel.operations if not primitives or each.primitive in primitives)


def suspects(refusal: Refusal, kernels: Sequence[Kernel]) -> Iterator[Placed]:
    """The operations of SparseCores that a refusal may be about: those on its line, or all when it has none."""
    for each in (each for kernel in kernels if kernel.core != "tensor" for each in operations_of(kernel)):
        if refusal.span is None or (each.operation.span and _line(each.operation.span) == _line(refusal.span)):
            yield each


def _line(span: Span) -> Span:
    return Span(span.path, span.line)


def indirect_ends(operations: Iterable[Placed]) -> Iterator[tuple[Placed, Operand, Buffer]]:
    """The table of each gather or scatter."""
    for each in operations:
        for end in each.operation.operands if each.operation.primitive == "dma_start" else ():
            if end.is_indirect and (buffer := each.buffer(end)):
                yield each, end, buffer
