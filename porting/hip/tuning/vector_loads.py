"""A kernel that maps elements one at a time can fetch 16 bytes of each array with one instruction."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from analyzers.cuda.names import Declaration
from analyzers.cuda.rows import takes_address
from analyzers.cuda.scalars import size_of
from analyzers.cuda.syntax import ancestors, field, find, parts, unwrapped
from analyzers.cuda.unit import Function
from analyzers.splices import Splice, apply_splices
from porting.hip.tuning.coverage import reaches_bound
from porting.hip.tuning.offers import Offer, Subject, is_global_index, is_grid_stride, varies_by_thread

NAME = "vector-loads"

_VECTOR_BYTES = 16
_NOT_A_MAP = re.compile(r"\b(break|continue|return|goto|threadIdx|blockIdx|asm)\b|__sync|shfl|ballot|warp|lane|atomic")
_WRITES_ITS_ARGUMENT = re.compile(r"swap|exchange")
_CONDITIONAL = ("if_statement", "conditional_expression", "for_statement", "while_statement", "switch_statement")


@dataclass(frozen=True)
class Map:
    """A grid-stride loop, or an `if` that guards the thread's one element."""

    statement: Node
    index: Declaration
    start: str
    bound: Node
    stride: Node | None
    body: Node


def offers(subject: Subject, kernel: Function) -> Iterator[Offer]:
    *before, last = parts(kernel.body) or [kernel.body]
    if any(each.type != "declaration" for each in before) or not (found := _map(subject, last)):
        return
    launches = subject.launches(kernel)
    if not found.stride and not (
        launches and all(reaches_bound(subject, kernel, each, found.bound) for each in launches)
    ):
        return
    reached = [function.body for function, _ in subject.evaluator.reach(kernel, {})][1:]
    if any(_NOT_A_MAP.search(subject.unit.syntax.text(each).replace("return", "")) for each in reached):
        return
    if _NOT_A_MAP.search(subject.unit.syntax.text(found.body)) or not (loads := _loads(subject, kernel, found)):
        return
    sizes = [size_of(subject.unit.names.underlying_base(array)) or _VECTOR_BYTES for array in loads.values()]
    if (count := _VECTOR_BYTES // max(sizes)) > 1:
        splice = subject.replace(found.statement, _vectorized(subject, found, loads, count))
        yield subject.offer(
            NAME, f"Load {count} elements at a time in `{kernel.name}`", found.statement, kernel, splice
        )


def _map(subject: Subject, statement: Node) -> Map | None:
    text, names, evaluator = subject.unit.syntax.text, subject.unit.names, subject.evaluator
    test = unwrapped(field(statement, "condition") or statement)
    name, bound = field(test, "left"), field(test, "right")
    index = names.resolve(name) if name and name.type == "identifier" else None
    if not index or not index.value or not bound or text(field(test, "operator")) != "<":
        return None
    if not is_global_index(evaluator.expression(index.value)) or varies_by_thread(evaluator.expression(bound)):
        return None
    update, changes = field(statement, "update"), names.changes(index)
    if statement.type == "if_statement" and not changes and not field(statement, "alternative"):
        return (body := field(statement, "consequence")) and Map(statement, index, index.name, bound, None, body)
    stride, body = field(update, "right"), field(statement, "body")
    is_own_counter = (
        statement in ancestors(index.node) and changes == [update] and text(field(update, "operator")) == "+="
    )
    if is_own_counter and stride and body and is_grid_stride(evaluator.expression(stride)):
        return Map(statement, index, subject.operand(index.value), bound, stride, body)
    return None


def _loads(subject: Subject, kernel: Function, found: Map) -> dict[Node, Declaration]:
    """The reads that can be made early. There are none if an element depends on another, or on its thread."""
    names = subject.unit.names
    elements = find(found.body, "subscript_expression")
    stores = [_statement_of(each) for each in elements if not _is_only_read(subject, each)]
    first_store = min((each.end_byte for each in stores), default=found.body.end_byte)
    loads = {}
    for name in find(found.body, "identifier"):
        declaration, use = names.resolve(name), name.parent
        if not declaration or declaration is found.index or found.body in ancestors(declaration.node):
            continue
        if declaration.is_scalar:
            if names.changes(declaration) or (
                declaration.kind == "variable" and _differs_by_thread(subject, declaration)
            ):
                return {}
            continue
        indices = parts(field(use, "indices")) if _is_subscript(use) else []
        is_own = len(indices) == 1 and indices[0].type == "identifier" and names.resolve(indices[0]) is found.index
        if not use or declaration not in kernel.parameters or not (is_own or "const" in declaration.qualifiers):
            return {}
        # Two arrays may be one, so what is read after a store must stay there.
        is_early = use.end_byte <= first_store and "volatile" not in declaration.qualifiers
        is_certain = not any(_is_choice(subject, each) for each in ancestors(use) if found.statement in ancestors(each))
        if is_own and is_early and is_certain and _is_only_read(subject, use):
            loads[use] = declaration
    return loads


def _is_only_read(subject: Subject, element: Node) -> bool:
    while element.parent and element.parent.type == "parenthesized_expression":
        element = element.parent
    user = element.parent
    if not user or user.type in ("update_expression", "field_expression"):
        return False
    is_assigned = user.type == "assignment_expression" and field(user, "left") == element
    has_outputs = user.parent and _WRITES_ITS_ARGUMENT.search(subject.unit.callee_name(user.parent))
    return not is_assigned and not has_outputs and not takes_address(subject.unit, element)


def _statement_of(node: Node) -> Node:
    return next((each for each in ancestors(node) if each.type.endswith(("statement", "declaration"))), node)


def _is_choice(subject: Subject, node: Node) -> bool:
    return node.type in _CONDITIONAL or subject.unit.syntax.text(field(node, "operator")) in ("&&", "||")


def _is_subscript(node: Node | None) -> bool:
    return node is not None and node.type == "subscript_expression"


def _differs_by_thread(subject: Subject, variable: Declaration) -> bool:
    """A float's value is not followed, so only one that is made of literals and parameters is known not to."""
    names = [subject.unit.names.resolve(each) for each in find(variable.value or variable.node, "identifier")]
    return any(
        each is None or (each.kind == "variable" and each is not variable and _differs_by_thread(subject, each))
        for each in names
    )


def _vectorized(subject: Subject, found: Map, loads: dict[Node, Declaration], count: int) -> str:
    """`memcpy` asks for no more than the element's alignment, and AMD's wide loads need no more."""
    text, (start, _) = subject.source.text, subject.offsets(found.statement)
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    indent = indent[: len(indent) - len(indent.lstrip())]
    name, bound = found.index.name, subject.written(found.bound)
    first, step = f"{name}_first", f"{name}_step"
    early = [subject.replace(use, f"{array.name}_loaded[{step}]") for use, array in loads.items()]
    whole = []
    for array in dict.fromkeys(loads.values()):
        whole.append(f"{array.base} {array.name}_loaded[{count}];")
        whole.append(f"__builtin_memcpy({array.name}_loaded, {array.name} + {first}, sizeof {array.name}_loaded);")
    counter = "size_t" if found.index.base == "auto" else found.index.base
    each = [f"const {counter} {name} = {first} + {step};", *_statements(subject, found.body, early)]
    whole += ["#pragma unroll", *_block(f"for (int {step} = 0; {step} < {count}; {step}++)", each)]
    rest = _block(f"for ({counter} {name} = {first}; {name} < {bound}; {name}++)", _statements(subject, found.body, []))
    lines = [*_block(f"if ({first} + {count} <= {bound})", whole)[:-1], *_block("} else", rest)]
    opening = f"long long {first} = {count}ll * {found.start}; {first} < {bound}"
    if found.stride:
        lines = _block(f"for ({opening}; {first} += {count}ll * {subject.operand(found.stride)})", lines)
    else:
        lines = _block(f"if (const {opening})", lines)
    return f"\n{indent}".join(lines)


def _block(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}".rstrip() for line in lines), "}"]


def _statements(subject: Subject, body: Node, splices: list[Splice]) -> list[str]:
    text = apply_splices(subject.source.text, splices, *subject.offsets(body))
    return textwrap.dedent(text[1:-1] if body.type == "compound_statement" else text).strip().split("\n")
