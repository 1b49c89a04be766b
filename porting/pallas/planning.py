"""What runs in kernels and what stays as JAX, for a block and the loops and branches inside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lanewise.traced import Block, Operand, Operation, Size, Value
from porting.pallas.expanding import Graph, flops
from porting.pallas.regions import kernels
from porting.pallas.scheduling import Budget, Schedule
from porting.pallas.simplifying import has_effect, simplified

Kernel = Schedule
Step = Operation | Kernel


def operations_of(kernel: Kernel) -> tuple[Operation, ...]:
    return kernel.region.operations


@dataclass(frozen=True)
class Plan:
    block: Block
    steps: list[Step]
    """In an order in which they can run."""
    inner: dict[Block, "Plan"]

    @staticmethod
    def inputs_of(step: Step) -> list[Operand]:
        return list(step.operands if isinstance(step, Operation) else step.region.inputs)

    def walk(self, runs: int = 1) -> Iterator[tuple[Step, int]]:
        """Every step, with how often it runs. A `while` loop counts once, and so does each branch."""
        for step in self.steps:
            yield step, runs
            for block in step.blocks if isinstance(step, Operation) else ():
                length = step.params.get("length", 1) if isinstance(step, Operation) else 1
                if block in self.inner:
                    yield from self.inner[block].walk(runs * (length.value if isinstance(length, Size) else length))

    @property
    def all_kernels(self) -> list[Kernel]:
        return [step for step, _ in self.walk() if not isinstance(step, Operation)]

    def flops(self) -> tuple[int, int]:
        """The original's FLOPs inside kernels and outside. What both compute counts as outside."""
        outside = {step: runs for step, runs in self.walk() if isinstance(step, Operation)}
        steps = [(step, runs) for step, runs in self.walk() if not isinstance(step, Operation)]
        inside = {op: runs for kernel, runs in steps for op in operations_of(kernel) if op not in outside}
        first, second = (sum(flops(op) * runs for op, runs in side.items()) for side in (inside, outside))
        return first, second


def make_plan(
    block: Block, budget: Budget, is_selected: Callable[[Operation], bool], *, is_outermost: bool = True
) -> Plan:
    block = simplified(block)
    inner = {
        body: make_plan(body, budget, is_selected, is_outermost=False)
        for operation in block.operations
        if operation.primitive in ("scan", "while", "cond")
        for body in operation.blocks
    }
    graph = Graph(block, list(filter(is_selected, block.operations)))
    has_kernel = any(plan.all_kernels for plan in inner.values())
    found = kernels(graph, budget, may_be_none=has_kernel or not is_outermost)
    return Plan(block, _in_order(graph, {root: kernel for kernel in found for root in kernel.region.roots}), inner)


def _in_order(graph: Graph, by_kernel: dict[Value, Kernel]) -> list[Step]:
    """The steps that the outputs need, as near to the source's order as their inputs allow."""
    makers: dict[Operand, Step] = {**graph.producers, **by_kernel}  # type: ignore[dict-item]
    needed = {makers[x] for x in graph.block.outputs if x in makers} | set(filter(has_effect, graph.block.operations))
    pending = list(needed)
    while pending:
        fresh = {makers[x] for x in Plan.inputs_of(pending.pop()) if x in makers} - needed
        needed |= fresh
        pending += fresh
    ordered: dict[Step, None] = {}

    def add(step: Step) -> None:
        if step in needed and step not in ordered:
            for x in Plan.inputs_of(step):
                if x in makers:
                    add(makers[x])
            ordered[step] = None

    for operation in graph.block.operations:
        add(makers[operation.result] if operation.results else operation)
    return list(ordered)
