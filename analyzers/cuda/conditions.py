"""`#if`: how its branches nest, and what a condition comes to once its macros are expanded."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from analyzers.cuda.arithmetic import BINARY_LEVELS, UNARY, calculate, integer_literal
from analyzers.cuda.tokens import Code, Directive

OPENERS = frozenset({"if", "ifdef", "ifndef"})
ALTERNATIVES = frozenset({"elif", "elifdef", "elifndef", "else"})

_PRECEDENCE = {name: level for level, names in enumerate(BINARY_LEVELS) for name in names}


class Branch(NamedTuple):
    directive: Directive
    body: range
    """Indices of tokens."""

    @property
    def condition(self) -> range:
        return range(self.directive.first + 2, self.directive.last)


def conditionals(code: Code) -> list[list[Branch]]:
    """The branches of each `#if` that is closed, inner ones first."""
    closed: list[list[Branch]] = []
    unclosed: list[list[Directive]] = []
    for directive in code.directives:
        if directive.name in OPENERS:
            unclosed.append([directive])
        elif unclosed and directive.name in ALTERNATIVES:
            unclosed[-1].append(directive)
        elif unclosed and directive.name == "endif":
            heads = unclosed.pop()
            ends = [*heads[1:], directive]
            closed.append(
                [Branch(head, range(head.last + 1, end.first)) for head, end in zip(heads, ends, strict=True)]
            )
    return closed


def holds(words: Iterable[str]) -> bool:
    """A name that is left counts as 0, and so does a condition that is half typed."""
    try:
        return bool(_conditional(deque(words)))
    except (IndexError, RecursionError):
        return False


def _conditional(words: deque[str]) -> int:
    value = _binary(words, 0)
    if not words or words[0] != "?":
        return value
    words.popleft()
    if_true = _conditional(words)
    words.popleft()
    if_false = _conditional(words)
    return if_true if value else if_false


def _binary(words: deque[str], loosest: int) -> int:
    value = _operand(words)
    while words and (level := _PRECEDENCE.get(words[0], -1)) >= loosest:
        name = words.popleft()
        value = calculate(name, value, _binary(words, level + 1)) or 0
    return value


def _operand(words: deque[str]) -> int:
    word = words.popleft()
    if word in UNARY:
        return int(UNARY[word](_operand(words)))
    if word == "(":
        value = _conditional(words)
        words.popleft()
        return value
    if word.isidentifier() and words and words[0] == "(":
        # A test of the compiler, such as `__has_builtin(x)`.
        while words.popleft() != ")":
            pass
    return integer_literal(word) or int(word == "true")
