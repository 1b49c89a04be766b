"""A reduction over 32 lanes makes a wavefront of 64 give two partial results, where one more step would give one."""

import math
import re
from collections.abc import Iterator

from tree_sitter import Node

from analyzers.cuda.evaluation import Frame
from analyzers.cuda.expressions import BLOCK_SIZE, THREAD, Expression, Operation, Symbol, subexpressions
from analyzers.cuda.syntax import field, find, parts
from analyzers.cuda.unit import Function, Unit
from analyzers.cuda.warps import numberings
from analyzers.splices import Splice
from porting.hip.support import FOLDER_NAME
from porting.hip.tuning.offers import Offer, Subject, varies_by_thread
from porting.hip.tuning.partial_results import PartialResults

NAME = "widen-reductions"

_TREE_STEP = re.compile(r"(?:__)?(shfl_(?:down|xor))(_sync)?")
_WARP_CALL = re.compile(r"shfl|ballot|_sync$|activemask|lane|partition")


def offers(subject: Subject, kernel: Function) -> Iterator[Offer]:
    """Kernels that share a helper are widened together, or not at all."""
    reached = _reached(subject, kernel)
    steps = [call for function, _ in reached for call in _warp_calls(subject, function)]
    if not steps:
        return
    helpers = {
        function for function, _ in reached if _warp_calls(subject, function) or _divisions(subject, function, {})
    }
    sharing = [each for each in subject.unit.kernels if not helpers.isdisjoint(dict(_reached(subject, each)))]
    edits = [_widened(subject, each) for each in sharing]
    if all(edits):
        title = f"Reduce over all {subject.chip.lanes} lanes of a wavefront in `{kernel.name}`"
        yield subject.offer(NAME, title, steps[0], kernel, *{splice for each in edits for splice in each})


def _reached(subject: Subject, kernel: Function) -> list[tuple[Function, Frame]]:
    reached = subject.evaluator.reach(kernel, subject.frame(kernel))
    return [each for each in reached if subject.unit.syntax.span(each[0].name_node).path.parent.name != FOLDER_NAME]


def _warp_calls(subject: Subject, function: Function) -> list[Node]:
    return [call for call in subject.unit.calls_in(function) if _WARP_CALL.search(subject.unit.callee_name(call))]


def _divisions(subject: Subject, function: Function, frame: Frame) -> list[Node]:
    found = numberings(subject.unit, subject.evaluator, function, frame, subject.chip.lanes, of=(*THREAD, *BLOCK_SIZE))
    return [each.node for each in found if each.lanes == 32]


def _widened(subject: Subject, kernel: Function) -> list[Splice]:
    shapes, reached = subject.block_shapes(kernel), _reached(subject, kernel)
    if not shapes or any(math.prod(shape) % subject.chip.lanes or shape[1:] != (1, 1) for shape in shapes):
        return []
    divisions = [node for function, frame in reached for node in _divisions(subject, function, frame)]
    if not divisions or any(_tells_warps_apart(subject, function, frame) for function, frame in reached):
        return []
    # A constant count of warps would stay as it is, and so count partial results that are never written.
    uses_lds = any("__shared__" in subject.unit.syntax.text(function.body) for function, _ in reached)
    if uses_lds and all(varies_by_thread(subject.evaluator.expression(node)) for node in divisions):
        return []
    functions = list(dict(reached))
    shuffles = [call for function in functions for call in _warp_calls(subject, function)]
    if not PartialResults(subject.unit, functions, shuffles, divisions).are_only_folded:
        return []
    splices = [_widened_division(subject, node) for node in divisions]
    for function, frame in reached:
        for call in _warp_calls(subject, function):
            if not (step := _widened_step(subject, call, frame)):
                return []
            splices += step
    return splices


def _tells_warps_apart(subject: Subject, function: Function, frame: Frame) -> bool:
    """Whether a lane's or a warp's number goes into a global address or a loop, giving each warp its own work."""
    values = filter(None, (*_loop_steps(function), *_addresses(subject.unit, function)))
    return any(_divides_thread(subject.evaluator.expression(value, frame)) for value in values)


def _loop_steps(function: Function) -> Iterator[Node | None]:
    for loop in find(function.body, "for_statement"):
        for part in filter(None, (field(loop, "initializer"), field(loop, "update"))):
            for each in find(part, "init_declarator", "assignment_expression"):
                yield field(each, "value") or field(each, "right")


def _addresses(unit: Unit, function: Function) -> Iterator[Node | None]:
    for subscript in find(function.body, "subscript_expression"):
        array = field(subscript, "argument")
        declaration = unit.names.resolve(array) if array and array.type == "identifier" else None
        if not declaration or "__shared__" not in declaration.qualifiers:
            yield from parts(field(subscript, "indices"))
    for node in find(function.body, "declaration"):
        yield from (each.value for each in unit.names.declared_by(node) if each.pointers)
    for call in unit.calls_in(function):
        if "atomic" in unit.callee_name(call):
            yield from parts(field(call, "arguments"))[:1]


def _divides_thread(expression: Expression) -> bool:
    return any(
        isinstance(each, Operation) and each.operator in ("%", "/", "&", ">>") and varies_by_thread(each)
        for each in subexpressions(expression)
    )


def _widened_division(subject: Subject, node: Node) -> Splice:
    left, *_, right = parts(node)
    operator = subject.unit.syntax.text(field(node, "operator"))
    if operator == ">>":
        return subject.replace(node, f"{subject.operand(left)} / warpSize")
    return subject.replace(right, "(warpSize - 1)" if operator == "&" else "warpSize")


def _widened_step(subject: Subject, call: Node, frame: Frame) -> list[Splice]:
    """For a shuffle in a loop that halves its offset from 16."""
    name = _TREE_STEP.fullmatch(subject.unit.callee_name(call))
    arguments = parts(field(call, "arguments"))[bool(name and name[2]) :]
    offset = subject.evaluator.expression(arguments[1], frame) if len(arguments) > 1 else None
    if not name or not isinstance(offset, Symbol) or not offset.declaration or not offset.declaration.value:
        return []
    if subject.evaluator.counter_values(offset.declaration, frame, {}) != [16, 8, 4, 2, 1]:
        return []
    widened = f"__{name[1]}({subject.written(arguments[0])}, {subject.written(arguments[1])})"
    return [subject.replace(offset.declaration.value, "warpSize / 2"), subject.replace(call, widened)]
