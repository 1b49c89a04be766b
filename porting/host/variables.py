"""Shared variables, which become references into the block's memory, and the device's global ones."""

from collections.abc import Iterator

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice
from porting.host.declarations import ATTRIBUTES, Outline
from porting.host.editing import after, before, outermost, replacing

_STORAGE = frozenset({"static", "extern", "__device__"})


def rewrite_shared(outline: Outline) -> Iterator[Splice]:
    """`__shared__ float a[8];` becomes a typedef of its type, and a reference by its name."""
    code = outline.code
    aliases = {
        name
        for name, definitions in outline.macros.definitions.items()
        if any(macro.words == ["__shared__"] for macro in definitions)
    }
    declared_in_file: set[str] = set()
    for index, token in enumerate(code.tokens):
        is_definition = code.at(index - 1) == "define" or (
            code.at(index - 2) == "define" and code.at(index - 1) in aliases
        )
        if (token.text != "__shared__" and token.text not in aliases) or is_definition:
            continue
        if (declaration := _declaration_around(code, index)) is None:
            continue
        is_dynamic = any(code.at(each) == "extern" for each in declaration)
        is_in_file = not token.in_directive and not any(index in function.body for function in outline.functions)
        yield replacing(code, index, index, "typedef")
        yield from _without_storage(code, declaration)
        references = []
        for name in _declarators(code, declaration):
            text = code.spelling(name)
            alias = f"lanewise_type_ ## {text}" if token.in_directive else f"lanewise_type_{text}"
            yield replacing(code, name.start, name[-1], alias)
            value = f"dynamic_shared<{alias}>()" if is_dynamic else f"shared<{alias}>(LANEWISE_TEXT({text}))"
            # An `extern` one may be declared again.
            if not (is_in_file and is_dynamic and text in declared_in_file):
                references.append(f"; static thread_local auto& {text} = ::lanewise::{value}")
            if is_in_file and is_dynamic and not _is_conditional(code, index):
                declared_in_file.add(text)
        yield after(code, declaration[-1], "".join(references))


def _is_conditional(code: Code, index: int) -> bool:
    names = [directive.name for directive in code.directives if directive.first < index]
    return sum(name.startswith("if") for name in names) > names.count("endif")


def _declaration_around(code: Code, index: int) -> range | None:
    """Without its `;`. In a macro, the `;` may be left to whoever uses it."""
    start = index
    while True:
        if start and code.tokens[start - 1].kind == "word" and code.at(start - 2) != "define":
            start -= 1
        elif code.at(start - 1) == ")" and code.at(code.partners.get(start - 1, 0) - 1) in ATTRIBUTES:
            start = code.partners[start - 1] - 1
        else:
            break
    end = index
    for each in outermost(code, index):
        if code.at(each) == ";":
            break
        end = max(each, code.partners.get(each, each)) + 1
    return range(start, end) if end > index + 1 and end > start + 2 else None


def _without_storage(code: Code, declaration: range) -> Iterator[Splice]:
    """A typedef takes neither. The emulator aligns each variable further than any program asks."""
    for index in outermost(code, declaration.start, declaration.stop):
        if code.at(index) in _STORAGE:
            yield replacing(code, index, index, "")
        elif code.at(index) in ATTRIBUTES and index + 1 in code.partners:
            yield replacing(code, index, code.partners[index + 1], "")


def _declarators(code: Code, declaration: range) -> list[range]:
    """The name that each one declares: its last word outside any brackets, and before any initializer."""
    names: list[range] = []
    name: range | None = None
    depth, is_initializer = 0, False
    for index in outermost(code, declaration.start, declaration.stop):
        text = code.at(index)
        depth = max(depth + {"<": 1, ">": -1, ">>": -2}.get(text, 0), 0) if not is_initializer else 0
        if text == "," and not depth:
            names += [name] if name else []
            name, is_initializer = None, False
        elif text == "=":
            is_initializer = True
        elif depth or is_initializer or text in ATTRIBUTES:
            continue
        elif code.tokens[index].kind == "word":
            name = range(name.start if name and code.at(index - 1) == "##" else index, index + 1)
        elif text == "(" and code.at(index + 1) == "*":
            inner = _declarators(code, range(index + 1, code.partners.get(index, index)))
            name = inner[0] if inner else name
    return names + ([name] if name else [])


def declare_symbols(outline: Outline) -> Iterator[Splice]:
    """Tells the emulator each one's size and type, which copies and comparisons need."""
    code = outline.code
    for variable in outline.variables:
        words = {code.at(index) for index in variable}
        is_template = code.at(variable.start - 1) == ">"
        is_declared_only = "extern" in words and "=" not in words
        if not (is_template or is_declared_only or words & {"__shared__", "typedef", "constexpr"}):
            names = (code.spelling(name) for name in _declarators(code, variable))
            # Apart from each other, so that an overrun of one does not look like a use of the next.
            yield before(
                code, variable.start + 2 * (code.at(variable.start + 1) == '"C"'), "__attribute__((aligned(512)))"
            )
            yield after(code, variable.stop, " ".join(f"LANEWISE_SYMBOL({name})" for name in names))
