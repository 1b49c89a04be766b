"""A block whose size is no multiple of 64 leaves lanes of its last wavefront idle."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from analyzers.cuda.evaluation import Frame
from analyzers.cuda.syntax import ancestors, field, find, parts, unwrapped
from analyzers.cuda.unit import Function, Launch
from lanewise.sizes import round_up
from porting.hip.tuning.coverage import reaches_bound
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
        if len(subject.unit.kernels_of(launch)) > 1 or not _is_indifferent_to_blocks(subject, kernel):
            continue
        if not fits_exactly and not _ignores_more_threads(subject, kernel, launch):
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


def _ignores_more_threads(subject: Subject, kernel: Function, launch: Launch) -> bool:
    """Whether all that it does is in one grid-stride loop, or behind a guard that the grid already reaches."""
    statements = parts(kernel.body)
    first = next((at for at, each in enumerate(statements) if not _is_arithmetic(each)), None)
    if first is None:
        return False
    guard, rest = statements[first], statements[first + 1 :]
    test = unwrapped(field(guard, "condition") or guard)
    name, bound, operator = field(test, "left"), field(test, "right"), subject.unit.syntax.text(field(test, "operator"))
    index = subject.unit.names.resolve(name) if name else None
    if not name or not bound or not is_global_index(subject.evaluator.expression((index and index.value) or name)):
        return False
    if guard.type == "for_statement":
        step = field(guard, "update", "right")
        is_strided = step and operator == "<" and is_grid_stride(subject.evaluator.expression(step))
        return bool(is_strided) and not rest and not _carries_values(subject, guard)
    leaves_at_once = subject.unit.syntax.text(field(guard, "consequence")).strip("{} \n") == "return;"
    is_whole = leaves_at_once if operator == ">=" else operator == "<" and not rest
    uses_grid_size = any(
        "gridDim" in subject.unit.syntax.text(each.body) for each, _ in subject.evaluator.reach(kernel, {})
    )
    if guard.type != "if_statement" or field(guard, "alternative") or not is_whole or uses_grid_size:
        return False
    return reaches_bound(subject, kernel, launch, bound)


def _is_arithmetic(statement: Node) -> bool:
    """A declaration that touches no memory and calls nothing."""
    effects = ("call_expression", "subscript_expression", "pointer_expression", "assignment_expression")
    return statement.type == "declaration" and not find(statement, *effects)


def _carries_values(subject: Subject, loop: Node) -> bool:
    """From one turn to the next, so that it matters which elements share a thread."""
    names, body = subject.unit.names, field(loop, "body") or loop
    outer = (each for each in map(names.resolve, find(body, "identifier")) if each and body not in ancestors(each.node))
    leaves_early = bool(find(body, "return_statement", "break_statement"))
    return leaves_early or any(body in ancestors(change) for each in outer for change in names.changes(each))
