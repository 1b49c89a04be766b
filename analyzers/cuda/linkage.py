"""What a file needs from other translation units and what it offers them, told from its tokens alone."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from analyzers.cuda.caching import lex, per_file
from analyzers.cuda.tokens import Code
from lanewise.sources import Source

# Comments, strings and `#if 0` blocks are matched too, so that a `main` inside one is passed over.
_MAIN = re.compile(
    r"""\b(main)\s*\([^(){};]*\)\s*(?:->\s*int\s*|try\s*|//[^\n]*\s*)?\{
      | /\*.*?\*/ | //[^\n]* | "(?:[^"\\\n]|\\.)*" | \#if[ ]0\b.*?\#e(?:ndif|lse)""",
    re.DOTALL | re.VERBOSE,
)
_NOT_LINKED = frozenset({"typedef", "using", "constexpr", "enum"})
_CLASS_KEYS = frozenset({"struct", "class", "union"})
_ATTRIBUTES = frozenset({"__launch_bounds__", "__attribute__", "__align__", "alignas", "__declspec", "decltype"})


class Linkage(NamedTuple):
    """Unqualified names of functions, methods and variables."""

    declared: frozenset[str]
    defined: frozenset[str]


@per_file
def defines_main(source: Source) -> bool:
    return "main" in source.text and any(_MAIN.findall(source.text))


@per_file
def linkage(source: Source) -> Linkage:
    declared, defined = set[str](), set[str]()
    for head, has_body, in_class in _declarations(lex(source)):
        if not _NOT_LINKED.isdisjoint(head) or ("static" in head and not in_class):
            continue
        declarator = head[: head.index("=")] if "=" in head and head[0] != "template" else head
        called = [word for word, after in pairwise(declarator) if after == "(" and word not in _ATTRIBUTES]
        names = [word for word in declarator if word.isidentifier()]
        if called and not (has_body and in_class):
            (defined if has_body else declared).add(called[0])
        elif not called and len(names) > 1 and not in_class and _CLASS_KEYS.isdisjoint(head):
            (declared if "extern" in head and "=" not in head else defined).add(names[-1])
    return Linkage(frozenset(declared), frozenset(defined))


def _declarations(code: Code) -> Iterator[tuple[list[str], bool, bool]]:
    """Each declaration outside functions: its words up to any body, whether it has one, and whether it is a member.

    Among the words, a pair of brackets and all inside it is only its opener.
    """
    head: list[str] = []
    index, class_end = 0, -1
    while index < len(code.tokens):
        token, closer = code.tokens[index], max(index, code.partners.get(index, index))
        if token.in_directive:
            pass
        elif token.text == "{" and _opens_scope(head):
            class_end = class_end if _CLASS_KEYS.isdisjoint(head) else max(class_end, closer)
            head = []
        elif token.text in (";", "{", "}"):
            yield head, token.text == "{", index < class_end
            head, index = [], closer
        else:
            head.append(token.text)
            index = closer
        index += 1


def _opens_scope(head: list[str]) -> bool:
    is_class = not _CLASS_KEYS.isdisjoint(head) and "(" not in head and "enum" not in head and head[-1] != "="
    return is_class or head == ["extern", '"C"'] or ("namespace" in head and head != ["namespace"])
