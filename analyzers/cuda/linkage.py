"""What a file needs from other translation units and what it offers them, told from its tokens alone."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from analyzers.cuda.file_cache import lex, per_file
from analyzers.cuda.tokens import Code
from lanewise.sources import Source

# Comments, strings and `#if 0` blocks are matched too, so that a `main` inside one is passed over. A shader's,
# which may be a macro's argument, is `void`.
_MAIN = re.compile(
    r"""(?<!void\s)\b(main)\s*\([^(){};]*\)\s*(?:->\s*int\s*|try\s*|//[^\n]*\s*)?\{
      | /\*.*?\*/ | //[^\n]* | "(?:[^"\\\n]|\\.)*" | \#if[ ]0\b.*?\#e(?:ndif|lse)""",
    re.DOTALL | re.VERBOSE,
)
_NOT_LINKED = frozenset({"typedef", "using", "constexpr", "enum", "namespace"})
_CLASS_KEYS = frozenset({"struct", "class", "union"})
_ATTRIBUTES = frozenset({"__launch_bounds__", "__attribute__", "__align__", "alignas", "__declspec", "decltype"})


class Linkage(NamedTuple):
    """Names of functions and variables without their namespaces, and of methods with their classes."""

    declared: frozenset[str]
    defined: frozenset[str]


@per_file
def defines_main(source: Source) -> bool:
    return "main" in source.text and any(_MAIN.findall(source.text))


def mentions_kernel(source: Source) -> bool:
    """Outside comments and strings."""
    return "__global__" in source.text and any(token.text == "__global__" for token in lex(source).tokens)


@per_file
def linkage(source: Source) -> Linkage:
    declared, defined = set[str](), set[str]()
    for head, has_body, owner in _declarations(lex(source)):
        if not _NOT_LINKED.isdisjoint(head) or ("static" in head and not owner):
            continue
        declarator = head[: head.index("=")] if "=" in head and head[0] != "template" else head
        openers = (at for at, word in enumerate(declarator) if word == "(" and at)
        name = next((at - 1 for at in openers if declarator[at - 1] not in _ATTRIBUTES), None)
        words = [word for word in declarator if word.isidentifier()]
        if name is None:
            if len(words) > 1 and not owner and _CLASS_KEYS.isdisjoint(head):
                (declared if "extern" in head and "=" not in head else defined).add(words[-1])
        elif not has_body:
            declared.add(f"{owner}::{head[name]}" if owner else head[name])
        elif not owner:
            # What qualifies it may be a class or a namespace.
            defined.update((head[name], f"{_qualifier(head[:name])}::{head[name]}"))
    return Linkage(frozenset(declared), frozenset(defined))


def _qualifier(before_name: list[str]) -> str:
    found = re.search(r"(\w+) (?:< [^<>]*> )?::( ~)?$", " ".join(before_name))
    return found[1] if found else ""


def _declarations(code: Code) -> Iterator[tuple[list[str], bool, str]]:
    """Each declaration outside functions: its words up to any body, whether it has one, and its class if it is in one.

    Among the words, a pair of brackets and all inside it is only its opener.
    """
    head: list[str] = []
    classes: list[tuple[str, int]] = []  # Each open one, with the index of its end.
    index = 0
    while index < len(code.tokens):
        token, closer = code.tokens[index], max(index, code.partners.get(index, index))
        if token.in_directive:
            pass
        elif token.text == "{" and _opens_scope(head):
            named = [name for key, name in pairwise(head) if key in _CLASS_KEYS]
            classes += [(named[-1], closer)] if named else []
            head = []
        elif token.text in (";", "{", "}"):
            classes = [each for each in classes if index < each[1]]
            yield head, token.text == "{", classes[-1][0] if classes else ""
            head, index = [], closer
        else:
            head.append(token.text)
            index = closer
        index += 1


def _opens_scope(head: list[str]) -> bool:
    is_class = not _CLASS_KEYS.isdisjoint(head) and "(" not in head and "enum" not in head and head[-1] != "="
    return is_class or head == ["extern", '"C"'] or ("namespace" in head and head != ["namespace"])
