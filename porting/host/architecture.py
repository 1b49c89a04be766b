"""Tests of `__CUDA_ARCH__` and its like, which a real compiler defines only in its pass for the device.

The emulator compiles once, with them defined. So host functions get names that are not, and a function for both sides
gets both of its bodies.
"""

from collections.abc import Iterator

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice, apply_splices
from porting.host.declarations import Function, Outline
from porting.host.editing import after, before

_STATEMENTS = frozenset({"if", "for", "while", "switch", "catch"})
_TRAILERS = frozenset({"const", "noexcept", "override", "final", "mutable"})


def host_versions(outline: Outline) -> Iterator[Splice]:
    code = outline.code
    tests = [
        index
        for name, first, last in code.directives
        if name.startswith(("if", "elif"))
        for index in range(first + 2, last)
        if code.at(index) in outline.macros.device_pass_only
    ]
    host_bodies = _function_bodies(code) if tests else []
    two_sided: dict[Function, list[int]] = {}
    for test in tests:
        function = next((function for function in outline.functions if test in function.body), None)
        if function is None and any(test in body for body in host_bodies):
            yield _undefined(code, test)
        elif function and "__host__" in function.specifiers and "constexpr" not in function.specifiers:
            two_sided.setdefault(function, []).append(test)
    for function, own_tests in two_sided.items():
        yield from _both_bodies(code, function.body, own_tests)
    if two_sided:
        yield from _restore_lines(code, min(function.body.stop for function in two_sided))


def _undefined(code: Code, index: int) -> Splice:
    token = code.tokens[index]
    return Splice(token.start, token.end, f"LANEWISE_HOST_{token.text}")


def _function_bodies(code: Code) -> list[range]:
    bodies = []
    for index, token in enumerate(code.tokens):
        if token.text == "{" and index in code.partners:
            last = index - 1
            while code.at(last) in _TRAILERS:
                last -= 1
            if code.at(last) == ")" and code.at(code.partners.get(last, 0) - 1) not in _STATEMENTS:
                bodies.append(range(index, code.partners[index]))
    return bodies


def _line_of(code: Code, offset: int) -> int:
    return code.text.count("\n", 0, offset) + 1


def _both_bodies(code: Code, body: range, tests: list[int]) -> Iterator[Splice]:
    start, end = code.tokens[body.start].end, code.tokens[body.stop].start
    on_host = apply_splices(code.text, (_undefined(code, test) for test in tests), start, end)
    yield after(code, body.start, "if (::lanewise::on_device()) {")
    yield before(code, body.stop, f"}} else {{\n#line {_line_of(code, start)}\n{on_host} }}")


def _restore_lines(code: Code, first_copy: int) -> Iterator[Splice]:
    """A copy in a branch that is skipped still adds its lines, and its own `#line` is skipped with it."""
    for name, first, last in code.directives:
        if first > first_copy and name in ("else", "elif", "endif"):
            end = code.tokens[last].start
            yield Splice(end, end, f"\n#line {_line_of(code, end) + 1}")
