"""A block whose size is no multiple of 64 leaves lanes of its last wavefront idle."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from analyzers.cuda.evaluation import Frame
from analyzers.cuda.syntax import ancestors, field, find
from analyzers.cuda.unit import Function
from lanewise.sizes import round_up
from porting.hip.tuning.offers import Offer, Subject, is_global_index, is_grid_stride

NAME = "block-size"

_TIED_TO_THE_BLOCK = re.compile(r"__shared__|__sync|__launch_bounds__|shfl|ballot|warp|lane|groups", re.IGNORECASE)
_BUILT_INS = ("threadIdx", "blockIdx", "blockDim", "gridDim")


def offers(subject: Subject, kernel: Function) -> Iterator[Offer]:
    lanes = subject.chip.lanes
    for launch in subject.unit.launches_of(kernel):
        grid, block = launch.configuration[:2]
        blocks, *other_axes = subject.evaluator.dim3(grid)
        shape = subject.evaluator.block_shape(launch)
        if not shape or shape[1:] != (1, 1) or other_axes != [1, 1] or shape[0] % lanes == 0:
            continue
        old, new = shape[0], round_up(shape[0], lanes)
        fits_exactly = isinstance(blocks, int) and blocks * old % new == 0
        if not _is_indifferent_to_blocks(subject, kernel) or not (fits_exactly or _is_guarded(subject, kernel)):
            continue
        count = f"dim3({subject.written(grid)}).x" if _is_dim3(subject, grid) else subject.operand(grid)
        is_literal = grid.type == "number_literal" and subject.written(grid).isdigit()
        new_grid = str(-(-int(count) * old // new)) if is_literal else f"({count} * {old}ull + {new - 1}) / {new}"
        splices = subject.replace(grid, new_grid), subject.replace(block, str(new))
        yield subject.offer(
            NAME, f"Launch `{kernel.name}` in blocks of {new}, not {old}", launch.node, kernel, *splices
        )


def _is_dim3(subject: Subject, grid: Node) -> bool:
    declaration = subject.unit.names.resolve(grid) if grid.type == "identifier" else None
    return (declaration.base if declaration else subject.unit.syntax.text(grid)).startswith("dim3")


def _is_indifferent_to_blocks(subject: Subject, kernel: Function) -> bool:
    """Whether its threads know only their number in the grid, and the grid's size."""
    reached = list(subject.evaluator.reach(kernel, subject.frame(kernel)))
    if any(_TIED_TO_THE_BLOCK.search(subject.unit.syntax.text(function.node)) for function, _ in reached):
        return False
    return all(_uses_only_the_grid(subject, function, frame) for function, frame in reached)


def _uses_only_the_grid(subject: Subject, function: Function, frame: Frame) -> bool:
    for name in find(function.body, "identifier"):
        if subject.unit.syntax.text(name) in _BUILT_INS:
            sums = (each for each in ancestors(name) if each.type == "binary_expression")
            values = (subject.evaluator.expression(each, frame) for each in sums)
            if not any(is_global_index(value) or is_grid_stride(value) for value in values):
                return False
    return True


def _is_guarded(subject: Subject, kernel: Function) -> bool:
    """Whether a thread beyond the end does nothing: its index is compared with a bound, or starts a loop that is."""
    for statement in find(kernel.body, "if_statement", "for_statement"):
        for test in find(field(statement, "condition") or statement, "binary_expression"):
            index = field(test, "left")
            if not index or subject.unit.syntax.text(field(test, "operator")) not in ("<", ">="):
                continue
            declaration = subject.unit.names.resolve(index) if index.type == "identifier" else None
            if is_global_index(
                subject.evaluator.expression(declaration.value if declaration and declaration.value else index)
            ):
                return True
    return False
