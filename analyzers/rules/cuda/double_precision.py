"""`double-precision`: a literal with no `f` drags arithmetic on floats into double precision."""

import struct
from collections.abc import Iterator

from tree_sitter import Node

from analyzers.cuda.kernels import Kernel
from analyzers.cuda.syntax import field, find
from analyzers.rules.rule import Rule
from lanewise.findings import Edit, Finding, Fix

RULE = Rule(
    "double-precision",
    "warning",
    "A literal with no `f` makes arithmetic on floats double precision",
    """
    `0.1` is a `double`, so `x * 0.1` converts `x`, multiplies in double precision, and converts back. That costs
    conversions and twice the registers on any GPU, and many chips have few units for doubles.

    ```cuda
    y = 1.0 / (1.0 + expf(-x));    // a division of doubles
    y = 1.0f / (1.0f + expf(-x));
    ```

    The suffix may change a result, so there is a quick fix only for one operation with an exact literal.

    It says nothing when the result is kept in a `double`, when a variable or a cast asks for one, or when only integers
    and constants take part. One operation with a literal that a float holds exactly, such as `x * 0.5`, is a `hint`,
    because compilers do that in single precision anyway.
    """,
)


def check(kernel: Kernel) -> Iterator[Finding]:
    for promotion in kernel.behaviour.promotions:
        literals = list({kernel.span(each): each for each in promotion.literals}.values())
        edits = [_as_float(kernel, each) for each in literals]
        written = [edit for edit in edits if edit]
        remedy = f"Write `{edits[0].text}`." if edits[0] else "Add an `f` to the literal in the macro."
        subject = kernel.quote(literals[0]) + (" is a double" if edits[0] else " has a double in it")
        is_simple = promotion.operations == 1 and not promotion.is_folded
        if is_simple and all(_is_exact(kernel.unit.syntax.text(each)) for each in literals):
            message = f"{subject}. The compiler narrows this one operation, and would not narrow a second. {remedy}"
            is_whole = len(written) == len(edits) and all(_is_stored_as_float(kernel, each) for each in literals)
            fixes = [Fix("Use single precision", tuple(written), is_safe=True)] if is_whole else []
            yield RULE.finding(kernel.span(literals[0]), message, *fixes, severity="hint")
        else:
            message = f"{subject}, so these floats are widened to 64 bits, worked on and rounded back. {remedy}"
            yield RULE.finding(kernel.span(literals[0]), message)


def _is_stored_as_float(kernel: Kernel, literal: Node) -> bool:
    """One arithmetic operation rounds to the same float by way of a double. A function or an integer may not."""
    operation = literal.parent
    store = operation.parent if operation and operation.type == "binary_expression" else None
    if not store or kernel.unit.syntax.text(field(store, "operator")) not in ("", "="):
        return False
    names = find(field(store, "left") or field(store, "declarator") or literal, "identifier")
    target = kernel.unit.names.resolve(names[0]) if names else None
    return bool(target and kernel.unit.names.underlying_base(target) == "float")


def _as_float(kernel: Kernel, literal: Node) -> Edit | None:
    """A named constant is converted where it is used, since other code may need its precision."""
    syntax = kernel.unit.syntax
    written, text = syntax.as_written(literal), syntax.text(literal)
    if written == text and literal.type == "number_literal":
        return Edit(kernel.span(literal), f"{text}f") if _fits(text) else None
    is_whole = written == text or syntax.expansion.stands_alone(literal.start_byte, literal.end_byte)
    return Edit(kernel.span(literal), f"float({written})") if is_whole and written.isidentifier() else None


def _value(text: str) -> float | None:
    try:
        return float.fromhex(text) if "x" in text.lower() else float(text.replace("'", ""))
    except (ValueError, OverflowError):
        return None


def _fits(text: str) -> bool:
    value = _value(text)
    return value is not None and (value == 0 or 1e-37 < abs(value) < 3e38)


def _is_exact(text: str) -> bool:
    return _fits(text) and struct.unpack("f", struct.pack("f", _value(text)))[0] == _value(text)
