"""What the rules about SparseCores share."""

from collections.abc import Iterator, Sequence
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


def suspects(refusal: Refusal, kernels: Sequence[Kernel]) -> Iterator[Placed]:
    """The operations that a refusal may be about: those on its line, or all when it has none."""
    for kernel in kernels:
        for operation in kernel.operations:
            if refusal.span is None or (operation.span and _line(operation.span) == _line(refusal.span)):
                yield Placed(kernel, operation)


def _line(span: Span) -> Span:
    return Span(span.path, span.line)


def indirect_ends(refusal: Refusal, kernels: Sequence[Kernel]) -> Iterator[tuple[Placed, Operand, Buffer]]:
    """The table of each gather or scatter."""
    for each in suspects(refusal, kernels):
        for end in each.operation.operands if each.operation.primitive == "dma_start" else ():
            if end.is_indirect and (buffer := each.buffer(end)):
                yield each, end, buffer
