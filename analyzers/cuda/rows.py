"""Whether a kernel could tell if the rows of one of its shared arrays were longer."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from analyzers.cuda.conditions import conditionals
from analyzers.cuda.evaluation import Evaluator, Frame
from analyzers.cuda.names import Declaration
from analyzers.cuda.ranges import Ranges
from analyzers.cuda.syntax import field, find, parts, unwrapped
from analyzers.cuda.tokens import Code
from analyzers.cuda.unit import Unit


def can_be_padded(unit: Unit, array: Declaration, frame: Frame, blocks: Sequence[tuple[int, int, int]]) -> bool:
    """Each use must be of one element's value, within its row. An array outside a function has other users."""
    function, extent = unit.enclosing(array.node), array.extents[-1]
    row = Evaluator(unit).constant(extent, frame) if extent else None
    if not function or not row or "extern" in array.qualifiers or _has_unread_uses(unit, array, function.body):
        return False
    for use, indices in subscripts(unit, array, function.body):
        if len(indices) != len(array.extents) or takes_address(unit, use):
            return False
        columns = (Ranges(unit, frame, block).of(indices[-1]) for block in blocks)
        if not all(each.low >= 0 and each.high < row for each in columns):
            return False
    return True


def subscripts(unit: Unit, array: Declaration, body: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Each use of the array, with as many indices as it is given."""
    for use in find(body, "identifier"):
        if use != array.node and unit.syntax.text(use) == array.name and unit.names.resolve(use) is array:
            indices = list[Node]()
            while use.parent and use.parent.type == "subscript_expression" and field(use.parent, "argument") == use:
                use = use.parent
                indices += parts(field(use, "indices"))
            yield use, indices


def takes_address(unit: Unit, element: Node) -> bool:
    """By `&`, by a cast to a reference, or by binding one."""
    while element.parent and (
        unwrapped(element.parent) == unwrapped(element) or element.parent.type == "field_expression"
    ):
        element = element.parent
    user = element.parent
    if user and user.type == "argument_list" and user.parent:
        at, callees = parts(user).index(element), unit.overloads(unit.callee_name(user.parent))
        is_bound = any(each.is_reference for callee in callees for each in callee.parameters[at : at + 1])
        return is_bound or "&" in unit.syntax.text(field(user.parent, "function"))
    written = unit.syntax.text(field(user, "type") or field(user, "declarator"))
    return "&" in written or bool(user and user.type == "pointer_expression")


def _has_unread_uses(unit: Unit, array: Declaration, body: Node) -> bool:
    """Another build may take a branch of an `#if` that this one skips."""
    code = Code(unit.syntax.as_written(body))
    bodies = (branch.body for branches in conditionals(code) for branch in branches)
    return body.has_error or any(array.name in map(code.at, each) for each in bodies)
