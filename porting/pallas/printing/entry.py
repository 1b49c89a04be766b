"""Prints the entry point: it checks what the port assumed, and joins the kernels to the original's gradient."""

import ast
import json
from collections.abc import Iterator

from lanewise.programs import CaseSignature, Entry
from lanewise.traced import Traced
from porting.pallas.printing.original import Original
from porting.pallas.printing.sizes import Sizes
from porting.python.formatting import INDENT, as_tuple, definition, dtype_code, formatted, tidy


def print_entry(
    entry: Entry, original: Original, traced: Traced, sizes: Sizes, inputs: list[str], forward: str, reference: str
) -> list[str]:
    """`inputs` has a variable's name for each of the traced inputs."""
    margin = INDENT * (2 if traced.method else 1)
    lines = [line for statement in _checks(traced, sizes, inputs) for line in formatted(statement, margin)]
    for condition, message in _refusals(traced, sizes):
        lines += [f"{margin}if {condition}:", *formatted(f"raise ValueError({json.dumps(message)})", margin + INDENT)]
    differentiated = f"super({entry.name}, self).{traced.method}" if traced.method else reference
    arguments = traced.arguments.format(*inputs)
    if arguments != ", ".join(inputs):
        call = formatted(f"return {differentiated}({arguments})", margin + INDENT)
        differentiated = "reference" + "_" * ("reference" in traced.signature)
        lines += ["", *definition(differentiated, inputs, margin), *call, ""]
    lines += formatted(f"return _with_gradient_of({differentiated}, {forward}){as_tuple(inputs)}", margin)
    case = entry.case
    comment = [f"# lanewise: inputs({' '.join(case.text.split())})"] if isinstance(case, CaseSignature) else []
    if traced.method:
        head = [f"class {entry.name}({reference}):", f"{INDENT}def {traced.method}(self, {traced.signature}):"]
        return [*comment, *head, *lines]
    return [*comment, *_head(entry.name, original.entry, traced), *lines]


def _checks(traced: Traced, sizes: Sizes, inputs: list[str]) -> list[str]:
    arrays = list(zip(inputs, traced.body.inputs, strict=True))
    statements = []
    for (name, value), access in zip(arrays, traced.accesses, strict=True):
        if value in traced.numbers:
            statements.append(f"{name} = jnp.asarray(1.0 * {access})")
        elif name != access:
            statements.append(f"{name} = {access}")
    statements += sizes.read_off(arrays, sizes.names.values())[0]
    statements += [
        f"_expect({access!r}, {name}, {sizes.shape(value.shape)}, {dtype_code(value.dtype)})"
        for (name, value), access in zip(arrays, traced.accesses, strict=True)
        if value not in traced.numbers and not value.dtype.startswith("key")
    ]
    return statements


def _refusals(traced: Traced, sizes: Sizes) -> Iterator[tuple[str, str]]:
    for static in filter(lambda static: static.test, traced.statics):
        message = f"This port was made for {static.access}={static.shown}. Port it again for another value."
        yield _negated(static.test), message
    for high, low in ([sizes.code(size) for size in bound] for bound in traced.bounds):
        yield f"{high} < {low}", f"This port needs {high} >= {low}. Port it again for other sizes."


def assumptions(traced: Traced, sizes: Sizes) -> list[str]:
    arrays = [
        f"{access}: {value.dtype}[{', '.join(map(sizes.code, value.shape))}]"
        for access, value in zip(traced.accesses, traced.body.inputs, strict=True)
        if value not in traced.numbers
    ]
    bounds = [f"{sizes.code(high)} >= {sizes.code(low)}" for high, low in traced.bounds]
    return [*arrays, *bounds, *(f"{static.access}={static.shown}" for static in traced.statics if static.test)]


def _negated(test: str) -> str:
    comparison = ast.parse(test, mode="eval").body
    assert isinstance(comparison, ast.Compare)
    comparison.ops = [ast.IsNot() if isinstance(comparison.ops[0], ast.Is) else ast.NotEq()]
    return tidy(ast.unparse(comparison))


def _head(name: str, original: ast.stmt, traced: Traced) -> list[str]:
    summary = "The original's result, from Pallas kernels."
    head = f"def {name}({traced.signature}):"
    if isinstance(original, ast.FunctionDef):
        returns = f" -> {ast.unparse(original.returns)}" if original.returns else ""
        head = f"def {name}({ast.unparse(original.args)}){returns}:"
        first_line = (ast.get_docstring(original) or "").partition("\n")[0]
        summary = first_line if first_line and not {'"', "\\"} & set(first_line) else summary
    return [head, f'{INDENT}"""{summary}"""']
