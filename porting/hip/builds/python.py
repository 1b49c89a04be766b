"""Python that builds a PyTorch extension, through `setup.py`, `load` or `load_inline`.

On ROCm, PyTorch renames its own `at::cuda` calls as it builds, and takes hipcc's options under the same keys.
"""

import ast
import re
from collections.abc import Callable, Iterator

from analyzers.python.nodes import offsets
from analyzers.python.outline import valid_tree
from analyzers.splices import Splice, apply_splices
from lanewise.findings import Finding
from lanewise.sources import Source
from porting.hip.builds.options import port_option_list
from porting.hip.builds.paths import Renames

_BUILDS_EXTENSION = re.compile(r"\b(?:CUDAExtension|cpp_extension)\b")
_IS_CUDA = re.compile(r"\b__(?:global|device)__\b|<<<|#\s*include\s*<cuda")
_LITERAL = re.compile(r"([rR]?)(\"\"\"|''')(.*)\2", re.DOTALL)


def builds_extension(source: Source) -> bool:
    return bool(_BUILDS_EXTENSION.search(source.text))


class Script:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._tree = valid_tree(source)
        self._formatted = [node for node in ast.walk(self._tree) if isinstance(node, ast.JoinedStr)]
        passed_over = {id(part) for node in self._formatted for part in node.values}
        passed_over |= {id(node.value) for node in ast.walk(self._tree) if isinstance(node, ast.Expr)}
        self._strings: dict[ast.expr, str] = {
            node: node.value
            for node in ast.walk(self._tree)
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in passed_over
        }

    @property
    def named_files(self) -> list[str]:
        return [text for text in self._strings.values() if re.fullmatch(r"[\w./-]+\.(cu|cpp|cc)", text)]

    def port(self, renames: Renames, arch: str, port_inline: Callable[[str, int], str]) -> tuple[str, list[Finding]]:
        """`port_inline` is given the CUDA in a string, and the line that it starts on."""
        splices = list(self._option_lists(arch))
        for node, text in self._strings.items():
            start, end = offsets(node, self.source)
            written = self.source.text[start:end]
            if _IS_CUDA.search(text):
                splices.append(Splice(start, end, _literal(port_inline(text, node.lineno), written)))
            elif re.fullmatch(r"[\w./*-]*\.\w+", text):
                splices.append(Splice(start, end, written.replace(text, renames.apply(text, self.source.path.parent))))
        message = "CUDA in an f-string cannot be read until it runs. Make it a plain string, and pass values with `-D`."
        findings = [
            Finding(self.source.span(*offsets(node, self.source)), "unportable", "error", "port", message)
            for node in self._formatted
            if _IS_CUDA.search(ast.unparse(node))
        ]
        return apply_splices(self.source.text, splices), findings

    def _option_lists(self, arch: str) -> Iterator[Splice]:
        for node in ast.walk(self._tree):
            if isinstance(node, ast.List):
                # An item that is no plain string goes through as its source text, which matches no option.
                options = [self._strings.get(item) or f"({self._text(item)})" for item in node.elts]
                written = dict(zip(options, node.elts, strict=True))
                ported = port_option_list(options, arch)
                if any(option.startswith("-") for option in options) and set(ported) != set(options):
                    items = (self._text(written[each]) if each in written else f'"{each}"' for each in ported)
                    yield Splice(*offsets(node, self.source), f"[{', '.join(items)}]")

    def _text(self, node: ast.expr) -> str:
        return self.source.text[slice(*offsets(node, self.source))]


def _literal(text: str, like: str) -> str:
    """In the original's quotes, and raw if it was."""
    parts = _LITERAL.fullmatch(like)
    quotes = parts[2] if parts else '"""'
    if parts and parts[1] and quotes not in text and not text.endswith(("\\", quotes[0])):
        return f"{parts[1]}{quotes}{text}{quotes}"
    escaped = text.replace("\\", "\\\\").replace(quotes, "\\" + quotes)
    return quotes + re.sub(f"(?<!\\\\){quotes[0]}\\Z", r"\\\g<0>", escaped) + quotes
