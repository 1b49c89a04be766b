"""Finds a file's device functions and variables by their specifiers, in macros and in every branch of an `#if` too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from analyzers.cuda.tokens import Code
from porting.host.editing import outermost
from porting.host.macros import Macros

ATTRIBUTES = frozenset(
    {"__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__attribute__", "__declspec", "__align__", "alignas"}
)
_NOT_CALLED = ATTRIBUTES | {"decltype", "noexcept", "throw", "sizeof", "requires"}
_ON_DEVICE = frozenset({"__global__", "__device__", "__constant__", "__managed__"})


@dataclass(frozen=True)
class Function:
    specifiers: frozenset[str]
    head: range
    parentheses: tuple[int, ...]
    """The openers in its head that are no attribute's. Parameters are among them."""
    body: range
    """From its `{` up to its `}`, which is `body.stop`."""

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self.specifiers


class Outline:
    def __init__(self, code: Code, macros: Macros) -> None:
        self.code = code
        self.macros = macros
        self.functions: list[Function] = []
        self.variables: list[range] = []
        """Each from the start of its declaration up to its `;`."""
        starts = {self._start_of(index) for index in self._specifier_uses()}
        for start in sorted(starts):
            self._read_declaration(start)

    @cached_property
    def device_tokens(self) -> list[int]:
        return sorted({index for function in self.functions for index in function.body})

    def name_of(self, function: Function) -> str:
        """Empty for a lambda."""
        if any(self.code.at(index) == "operator" for index in function.head):
            return "operator"
        last = self.before_template_arguments(function.parentheses[0] - 1) if function.parentheses else -1
        is_name = last >= 0 and self.code.tokens[last].kind == "word" and self.code.at(last) not in _ON_DEVICE
        return self.code.at(last) if is_name else ""

    def before_template_arguments(self, last: int) -> int:
        depth = 0
        while last > 0 and (depth or self.code.at(last) in (">", ">>")):
            depth += {">": 1, ">>": 2, "<": -1}.get(self.code.at(last), 0)
            last -= 1
        return last

    def _specifier_uses(self) -> Iterator[int]:
        in_macros = {
            index
            for definitions in self.macros.definitions.values()
            for macro in definitions
            if macro.code is self.code
            for index in macro.body
        }
        for index, token in enumerate(self.code.tokens):
            is_specifier = token.kind == "word" and self.macros.specifiers(token.text) & _ON_DEVICE
            if is_specifier and (index in in_macros or not token.in_directive):
                yield index

    def _start_of(self, index: int) -> int:
        """Back over the other words of the declaration, such as `static` and `__host__`."""
        tokens = self.code.tokens
        while index > 0:
            previous = tokens[index - 1]
            if previous.text == ")" and self.code.at(self.code.partners.get(index - 1, 0) - 1) in ATTRIBUTES:
                index = self.code.partners[index - 1] - 1
            elif previous.kind in ("word", "string") and self.code.at(index - 2) != "define":
                index -= 1
            else:
                break
        return index

    def _read_declaration(self, start: int) -> None:
        code = self.code
        specifiers: set[str] = set()
        parentheses: list[int] = []
        has_initializers = is_assigned = False
        for index in outermost(code, start):
            text, previous = code.at(index), code.at(index - 1)
            specifiers |= self.macros.specifiers(text)
            if text == "(" and previous not in _NOT_CALLED and not is_assigned and not self._is_bound(index):
                parentheses.append(index)
            has_initializers |= text == ":" and bool(parentheses)
            is_assigned |= text == "=" and previous != "operator"
            is_lambda = code.at(start - 1) == "]" and code.at(start - 2) != "]"
            is_function = (is_lambda or bool(parentheses)) and not is_assigned
            opens_body = text == "{" and not (has_initializers and previous not in (")", "}"))
            if opens_body and is_function:
                self._add(Function(frozenset(specifiers), range(start, index), tuple(parentheses), range(index, index)))
                return
            if text == ";" and (not parentheses or code.at(parentheses[0] + 1) == "*"):
                self.variables.append(range(start, index))
            if text in (";", "}", ")"):
                return

    def _is_bound(self, opener: int) -> bool:
        """Whether a macro such as `BOUNDS(256)` stands for an attribute."""
        definitions = self.macros.definitions.get(self.code.at(opener - 1), [])
        return any(not macro.words or (macro.words[0] in ATTRIBUTES) for macro in definitions if macro.parameters)

    def _add(self, function: Function) -> None:
        opener = function.body.start
        is_new = all(opener != known.body.start for known in self.functions)
        if is_new and opener in self.code.partners:
            body = range(opener, self.code.partners[opener])
            self.functions.append(Function(function.specifiers, function.head, function.parentheses, body))
