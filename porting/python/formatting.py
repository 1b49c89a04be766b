"""Lays out one statement: drops spare brackets, and wraps it as a formatter would."""

import ast
import math
import re
import struct
from collections.abc import Iterable

WIDTH = 120
INDENT = "    "

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")


def formatted(statement: str, indent: str = "") -> list[str]:
    match node := ast.parse(statement).body[0]:
        case ast.Assign(targets=[target], value=value):
            return _wrapped(f"{_bare(target)} = ", value, "", indent)
        case ast.AugAssign(target=target, value=value):
            return _wrapped(f"{_text(target)} += ", value, "", indent)
        case ast.Return(value=ast.Tuple(elts=[_, _, *_]) as value) if len(indent + _text(node)) <= WIDTH:
            return [f"{indent}return {_bare(value)}"]
        case ast.Return(value=ast.expr() as value):
            return _wrapped("return ", value, "", indent)
        case ast.Raise(exc=ast.expr() as value):
            return _wrapped("raise ", value, "", indent)
        case ast.Expr(value=value):
            return _wrapped("", value, "", indent)
    return [indent + _text(node)]


def tidy(expression: str) -> str:
    return _text(ast.parse(expression, mode="eval"))


def _text(node: ast.AST) -> str:
    def double_quoted(found: re.Match[str]) -> str:
        inside = found.group()[1:-1]
        return found.group() if '"' in inside else f'"{inside}"'

    return re.sub(r" \*\* \((-[\d.]+)\)", r" ** \1", _STRING.sub(double_quoted, ast.unparse(node)))


def _bare(node: ast.expr) -> str:
    return ", ".join(map(_text, node.elts)) if isinstance(node, ast.Tuple) and len(node.elts) > 1 else _text(node)


def _wrapped(before: str, node: ast.expr, after: str, indent: str) -> list[str]:
    line = indent + before + _text(node) + after
    if len(line) <= WIDTH:
        return [line]
    items: list[tuple[str, ast.expr]]
    match node:
        case ast.Call(func=ast.Call() as inner):
            rest = _text(node).removeprefix(_text(inner))
            lines = _wrapped(before, inner, "", indent)
            if len(lines[-1] + rest + after) <= WIDTH:
                return [*lines[:-1], lines[-1] + rest + after]
            last = ast.Call(ast.Name(lines[-1].strip()), node.args, node.keywords)
            return lines[:-1] + _wrapped("", last, after, indent)
        case ast.Call(func=function, args=args, keywords=keywords):
            opener, closer = _text(ast.Call(function, [], []))[:-1], ")"
            items = [("", arg) for arg in args] + [(f"{k.arg}=" if k.arg else "**", k.value) for k in keywords]
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            opener, closer = "[]" if isinstance(node, ast.List) else "()"
            items = [("", element) for element in elements]
        case ast.Name() | ast.Constant():
            return [line]
        case _:
            return [f"{indent}{before}(", indent + INDENT + _text(node), f"{indent}){after}"]
    together = indent + INDENT + ", ".join(label + _text(item) for label, item in items)
    if isinstance(node, ast.Call) and len(together) <= WIDTH:
        inside = [together]
    else:
        inside = [each for label, item in items for each in _wrapped(label, item, ",", indent + INDENT)]
    return [indent + before + opener, *inside, indent + closer + after]


def definition(name: str, parameters: list[str], indent: str = "") -> list[str]:
    listed = ", ".join(parameters)
    if len(line := f"{indent}def {name}({listed}):") <= WIDTH:
        return [line]
    inner = indent + INDENT
    inside = [inner + listed] if len(inner + listed) <= WIDTH else [f"{inner}{each}," for each in parameters]
    return [f"{indent}def {name}(", *inside, f"{indent}):"]


def as_tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def as_list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def dtype_code(dtype: str) -> str:
    return "jnp.bool_" if dtype == "bool" else f"jnp.{dtype}"


def number_code(number: bool | int | float, dtype: str) -> str:
    """A float gets the fewest digits that give the same float32."""
    if not isinstance(number, float):
        return repr(number)
    if not math.isfinite(number):
        return {"inf": "jnp.inf", "-inf": "-jnp.inf", "nan": "jnp.nan"}[repr(number)]
    if dtype == "float64" or abs(number) > 3.4028235e38:
        return repr(number)
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return repr(
        next(c for c in candidates if abs(c) <= 3.4028235e38 and struct.pack("f", c) == struct.pack("f", number))
    )


def words(text: str) -> set[str]:
    """The variables that code mentions, apart from attributes and the keywords of calls."""
    return set(re.findall(r"(?<![.\w])[^\W\d]\w*\b(?!=[^=])", _STRING.sub("", text)))
