"""A program's macros, with every definition that any branch of an `#if` gives them.

The rewrite edits text that the host compiler preprocesses later, so it cannot know which definition will hold.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from analyzers.cuda.tokens import Code, Directive
from analyzers.reaching import reachable

SPECIFIERS = frozenset({"__global__", "__device__", "__host__", "__constant__", "__managed__", "constexpr"})
_DEVICE_PASS_MACROS = ("__CUDA_ARCH__", "__HIP_DEVICE_COMPILE__")


@dataclass(frozen=True)
class Macro:
    code: Code
    parameters: tuple[str, ...] | None
    body: range

    @property
    def words(self) -> list[str]:
        return [self.code.at(index) for index in self.body]

    def expansion(self, arguments: Sequence[str] = ()) -> str:
        """One level of it, with no stringizing."""
        values = dict(zip(self.parameters or (), arguments, strict=False))
        if self.parameters and self.parameters[-1] == "...":
            values["__VA_ARGS__"] = ", ".join(arguments[len(self.parameters) - 1 :])
        return " ".join(values.get(word, word) for word in self.words).replace(" ## ", "")


class Macros:
    def __init__(self, codes: Sequence[Code]) -> None:
        self.definitions: dict[str, list[Macro]] = defaultdict(list)
        for code in codes:
            for directive in code.directives:
                if directive.name == "define" and directive.first + 2 < directive.last:
                    self.definitions[code.at(directive.first + 2)].append(_macro(code, directive))
        self.definitions = dict(self.definitions)
        self._specifiers = {name: self._find_specifiers(name) for name in self.definitions}
        self.device_pass_only = _device_pass_only(codes)
        """The macros that a real compiler defines only while it compiles for the device."""

    def specifiers(self, word: str) -> frozenset[str]:
        """Those that a word is, or stands for."""
        return frozenset({word}) if word in SPECIFIERS else self._specifiers.get(word, frozenset())

    def reached_from(self, words: Iterable[str]) -> set[str]:
        """The macros among these words, and those that they use."""

        def used_by(name: str) -> set[str]:
            return {word for macro in self.definitions[name] for word in macro.words if word in self.definitions}

        return reachable((word for word in words if word in self.definitions), used_by)

    def _find_specifiers(self, name: str) -> frozenset[str]:
        # One that holds a whole declaration is rewritten where it is defined.
        bodies = [macro.words for reached in self.reached_from([name]) for macro in self.definitions[reached]]
        if any("{" in body or ";" in body for body in bodies):
            return frozenset()
        return SPECIFIERS.intersection(word for body in bodies for word in body)


def _macro(code: Code, directive: Directive) -> Macro:
    name = directive.first + 2
    takes_arguments = code.at(name + 1) == "(" and code.tokens[name + 1].start == code.tokens[name].end
    if not takes_arguments or name + 1 not in code.partners:
        return Macro(code, None, range(name + 1, directive.last))
    parameters = tuple(code.spelling(parameter) for parameter in code.arguments(name + 1))
    return Macro(code, parameters, range(code.partners[name + 1] + 1, directive.last))


def _device_pass_only(codes: Sequence[Code]) -> frozenset[str]:
    guarded: set[str] = set(_DEVICE_PASS_MACROS)
    unguarded: set[str] = set()
    for code in codes:
        guards: list[bool] = []
        for name, first, last in code.directives:
            words = [code.at(index) for index in range(first + 2, last)]
            if name in ("if", "ifdef", "ifndef"):
                is_positive = name != "ifndef" and "!" not in words and "||" not in words
                guards.append(is_positive and any(word in _DEVICE_PASS_MACROS for word in words))
            elif guards and name in ("else", "elif"):
                guards[-1] = False
            elif guards and name == "endif":
                guards.pop()
            elif name == "define" and words:
                (guarded if any(guards) else unguarded).add(words[0])
    return frozenset(guarded - unguarded)
