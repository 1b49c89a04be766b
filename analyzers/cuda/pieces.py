"""A file cut into its top-level declarations and directives, without parsing it. An edit recuts what it touched."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from lanewise.sources import Source

Kind = Literal["space", "directive", "open", "close", "declaration", "unfinished"]

_COMMENT = r"//(?:[^\\\n]|\\\n?)*|/\*(?s:.*?)(?:\*/|\Z)"
_QUOTED = r"""R"(?P<fence>\w*)\((?s:.*?)\)(?P=fence)"|"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\.){1,4}'"""
_REST_OF_DIRECTIVE = rf'(?:{_COMMENT}|"(?:[^"\\\n]|\\.)*"|\\\n|[^\n])*'
_SPACE = re.compile(rf"(?:\s+|{_COMMENT})*")
_WHOLE: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("directive", re.compile(rf"#{_REST_OF_DIRECTIVE}")),
    ("open", re.compile(r'(?:(?:inline\s+)?namespace\b[\w:\s]*|extern\s*"C(?:\+\+)?"\s*)\{')),
    ("close", re.compile(r"\}")),
)
_MARK = re.compile(
    rf"""[{{}};]|{_COMMENT}|{_QUOTED}|\#[ \t]*(?P<directive>\w*){_REST_OF_DIRECTIVE}"""
    r"""|\n(?P<kernel>)(?=(?:template\s*<[^;{}]*>\s*)?(?:static |extern "C" )?__global__)"""
)
_DECLARATORS = re.compile(r"[\w \t,*\[\]()]*;")
_COMMENT_OR_QUOTED = re.compile(f"{_COMMENT}|{_QUOTED}")
_WORD = re.compile(r"\b[A-Za-z_]\w*|<< ?<")
_MACRO = re.compile(r"#\s*(?:define|undef)\s+(\w+)")
_INNERMOST = re.compile(r"\([^()]*\)|\{[^{}]*\}")
_DECLARED = re.compile(r"\b([A-Za-z_]\w*)\s*(?=[@$[=;,<]|:(?!:))")
_TEMPLATE_HEAD = re.compile(r"\btemplate\s*<(?:[^<>]|<[^<>]*>)*>")
_NEVER_DECLARED = frozenset(
    {"__launch_bounds__", "__align__", "__attribute__", "alignas", "const", "struct", "enum", "operator", "void"}
    | {"int", "float", "double", "char", "unsigned", "long", "short", "sizeof", "static_assert", "noexcept"}
)
_MAX_FILES = 512


@dataclass(frozen=True, eq=False)
class Piece:
    """`open` and `close` are the ends of a namespace, and `unfinished` is a declaration that lacks its end."""

    kind: Kind
    text: str

    @cached_property
    def extent(self) -> tuple[int, int]:
        """How many line ends it has, and how many characters after the last."""
        return self.text.count("\n"), len(self.text) - self.text.rfind("\n") - 1

    @cached_property
    def code(self) -> str:
        """Without comments and strings."""
        return _COMMENT_OR_QUOTED.sub(" ", self.text).strip()

    @cached_property
    def words(self) -> frozenset[str]:
        """Its identifiers, and `<<<` if it has a launch."""
        return frozenset(word.replace(" ", "") for word in set(_WORD.findall(self.code)))

    @cached_property
    def macros(self) -> frozenset[str]:
        return frozenset(_MACRO.findall(self.code))

    @cached_property
    def names(self) -> frozenset[str]:
        """What it declares. There may be a few too many."""
        if self.kind != "declaration":
            return self.macros
        if "enum" in self.words and not self.is_function:
            return self.words - _NEVER_DECLARED
        return frozenset(_DECLARED.findall(self._outline)) - _NEVER_DECLARED | self.macros

    @cached_property
    def is_function(self) -> bool:
        return self.kind == "declaration" and self._outline.endswith("$") and "@" in self._outline

    @cached_property
    def _outline(self) -> str:
        """With `@` for each pair of parentheses and `$` for each pair of braces, whatever they hold."""
        first, last = self.code.find("{"), self.code.rfind("}")
        text, count = f"{self.code[:first]}${self.code[last + 1 :]}" if 0 <= first < last else self.code, 1
        while count:
            text, count = _INNERMOST.subn(lambda pair: "@" if pair[0][0] == "(" else "$", text)
        return _TEMPLATE_HEAD.sub(" ", text)


@lru_cache(maxsize=_MAX_FILES)
def _last_cut(path: Path) -> list[tuple[str, tuple[Piece, ...]]]:
    return [("", ())]


def pieces(source: Source) -> tuple[Piece, ...]:
    """Their texts join to the file's. Those that an edit left alone are the same objects as before."""
    kept = _last_cut(source.path)
    text, cut = kept[0]
    if text != source.text:
        cut = recut(cut, source.text)
        kept[0] = source.text, cut
    return cut


def recut(old: tuple[Piece, ...], text: str) -> tuple[Piece, ...]:
    same = position = 0
    while same < len(old) and text.startswith(old[same].text, position):
        position += len(old[same].text)
        same += 1
    # Where a piece ends may depend on the rest of its line, and for an unfinished one on the kernel after it.
    line_start = text.rfind("\n", 0, position)
    while same and (position > line_start or old[same - 1].kind == "unfinished"):
        same -= 1
        position -= len(old[same].text)
    tails, start = {len(text): len(old)}, len(text)
    for index in range(len(old) - 1, same - 1, -1):
        start -= len(old[index].text)
        if start < position or not text.startswith(old[index].text, start):
            break
        tails[start] = index
    fresh = []
    while position not in tails:
        kind, end = _cut(text, position)
        fresh.append(Piece(kind, text[position:end]))
        position = end
    return (*old[:same], *fresh, *old[tails[position] :])


def _cut(text: str, position: int) -> tuple[Kind, int]:
    start = space.end() if (space := _SPACE.match(text, position)) else position
    whole = next(((kind, found.end()) for kind, pattern in _WHOLE if (found := pattern.match(text, start))), None)
    # A launch comment stays with the kernel that it stands above.
    if start > position and (whole or start == len(text) or "lanewise:" not in text[position:start]):
        return "space", start
    return whole or _declaration(text, start)


def _declaration(text: str, start: int) -> tuple[Kind, int]:
    depth = 0
    branches: list[int] = []  # The depth at each open `#if`, with which each of its branches starts.
    for mark in _MARK.finditer(text, start):
        directive = mark["directive"] or ""
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}" and depth:
            depth -= 1
            if not depth:
                return "declaration", (_DECLARATORS.match(text, mark.end()) or mark).end()
        elif mark[0] == ";" and not depth:
            return "declaration", mark.end()
        elif directive.startswith("if"):
            branches.append(depth)
        elif directive.startswith("el") and branches:
            depth = branches[-1]
        elif directive == "endif" and branches:
            branches.pop()
        elif mark[0] == "}" or directive.startswith(("el", "endif")) or (mark["kernel"] is not None and depth):
            return "unfinished", mark.start()
    return "unfinished", len(text)
