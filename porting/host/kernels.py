"""Kernels and their launches.

A kernel becomes a function that binds its arguments to its body, and a launch calls it and then says how to run it. So
the host compiler resolves overloads, deduces templates and converts arguments, as a real one would.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice
from porting.host.declarations import Function, Outline
from porting.host.editing import after, before, on_one_line, onward, outermost, replacing
from porting.host.macros import Macros

_QUALIFIERS = frozenset(
    {"const", "volatile", "struct", "class", "enum", "typename", "__restrict__", "__restrict", "__grid_constant__"}
)
_TYPE_WORDS = frozenset({"void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"})


@dataclass(frozen=True)
class _Parameter:
    declaration: str
    name: str
    """Empty if it has none, in which case the body cannot use it."""
    is_pack: bool


def wrap_bodies(outline: Outline) -> Iterator[Splice]:
    code = outline.code
    for kernel in outline.functions:
        if not kernel.is_kernel or not kernel.parentheses:
            continue
        opener = kernel.parentheses[-1]
        if any(token.kind == "directive" for token in code.tokens[opener : code.partners.get(opener, opener)]):
            yield after(code, kernel.body.start, '::lanewise::lacks("kernels with directives among their parameters");')
            continue
        name, parameter_list = _signature(outline, kernel)
        parameters = [parameter for parameter in _parameters(parameter_list, outline.macros) if parameter.name]
        names = f"LANEWISE_TEXT({' '.join(parameter.name for parameter in parameters)})"
        declarations = ", ".join(parameter.declaration for parameter in parameters)
        values = "".join(f", {parameter.name}{' ...' * parameter.is_pack}" for parameter in parameters)
        opening = f"::lanewise::kernel<lanewise_self>({names}, {_max_threads(code, kernel)}, []({declarations})"
        first, last = code.tokens[kernel.body.start], code.tokens[kernel.body.stop]
        lines = 0 if first.in_directive else code.text.count("\n", first.start, last.start)
        yield after(code, kernel.body.start, f"LANEWISE_INSTANCE({name}) {opening} __attribute__((always_inline)) {{")
        yield before(code, kernel.body.stop, f"::lanewise::reached_kernel_end(); }}{values});")
        yield after(code, kernel.body.stop, f"LANEWISE_KERNEL({lines}, {name})")


def _signature(outline: Outline, kernel: Function) -> tuple[str, str]:
    """The kernel's name, and its parameters in their parentheses."""
    code, opener = outline.code, kernel.parentheses[-1]
    for macro in outline.macros.definitions.get(code.at(opener - 1), []):
        if macro.parameters is not None and "(" in macro.words:
            head = macro.expansion([on_one_line(code, argument) for argument in code.arguments(opener)])
            expanded = Outline(Code(f"__global__ {head} {{}}"), Macros([]))
            return _signature(expanded, expanded.functions[0])
    last = first = outline.before_template_arguments(opener - 1)
    if code.at(last) == ")":
        first = code.partners[last] - 1
    while code.at(first - 1) == "##":
        first -= 2
    parameters = onward(code, opener, code.partners[opener] + 1)
    return on_one_line(code, range(first, last + 1)), on_one_line(code, parameters)


def _max_threads(code: Code, kernel: Function) -> str:
    for index in kernel.head:
        if code.at(index) == "__launch_bounds__" and (bounds := _split(code, index + 1)):
            return f"({on_one_line(code, bounds[0])})"
    return "0"


def _split(code: Code, opener: int) -> list[range]:
    """Between the commas that no template's brackets hold."""
    closer = code.partners.get(opener, opener)
    pieces, first, depth = [], opener + 1, 0
    for index in outermost(code, first, closer):
        depth = max(depth + {"<": 1, ">": -1, ">>": -2}.get(code.at(index), 0), 0)
        if code.at(index) == "," and not depth:
            pieces.append(range(first, index))
            first = index + 1
    return [piece for piece in [*pieces, range(first, closer)] if piece]


def _parameters(parameter_list: str, macros: Macros) -> Iterator[_Parameter]:
    code = Code(parameter_list)
    for piece in _split(code, 0):
        is_macro_call = code.at(piece.start + 1) == "(" and code.partners.get(piece.start + 1) == piece[-1]
        definitions = macros.definitions.get(code.at(piece.start), [])
        if definitions and (len(piece) == 1 or is_macro_call):
            arguments = [on_one_line(code, each) for each in code.arguments(piece.start + 1)] if is_macro_call else []
            yield from _parameters(f"({definitions[0].expansion(arguments)})", Macros([]))
            continue
        end = next((index for index in outermost(code, piece.start, piece.stop) if code.at(index) == "="), piece.stop)
        declaration = range(piece.start, end)
        is_pack = any(code.at(index) == "..." for index in outermost(code, piece.start, end))
        yield _Parameter(on_one_line(code, declaration), _declared_name(code, declaration), is_pack)


def _declared_name(code: Code, declaration: range) -> str:
    last = declaration[-1]
    while code.at(last) == "]" and last in code.partners:
        last = code.partners[last] - 1
    if code.at(last) == ")":
        inner = next((index for index in declaration if code.at(index) == "(" and code.at(index + 1) in "*&"), None)
        last = code.partners[inner] - 1 if inner is not None else code.partners[last] - 2
    first = last
    while code.at(first - 1) == "##":
        first -= 2
    has_type = any(code.at(index) not in _QUALIFIERS for index in range(declaration.start, first))
    is_name = code.tokens[first].kind == "word" and code.at(first) not in _QUALIFIERS | _TYPE_WORDS
    return on_one_line(code, range(first, last + 1)) if has_type and is_name and code.at(first - 1) != "::" else ""


def rewrite_launches(code: Code) -> Iterator[Splice]:
    for opener, token in enumerate(code.tokens):
        closer = code.partners.get(opener) if token.kind == "launch_open" else None
        if closer is None:
            continue
        shape = on_one_line(code, onward(code, opener + 1, closer))
        if code.at(closer + 1) == "(" and closer + 1 in code.partners:
            yield replacing(code, opener, closer, " ")
            yield after(code, code.partners[closer + 1], f", ::lanewise::chevrons({shape})")
        else:
            yield replacing(code, opener, closer, f" % ::lanewise::Chevrons({shape})")
