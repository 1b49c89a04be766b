"""A launch among other host code, spelt in terms of the kernel's own parameters."""

import re

from tree_sitter import Node

from analyzers.cuda import syntax
from analyzers.cuda.evaluation import Evaluator
from analyzers.cuda.names import Declaration
from analyzers.cuda.scalars import integer_type
from analyzers.cuda.unit import Function, Launch, Unit

WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_ARITHMETIC = re.compile(r"dim3|min|max|ceilf?|floorf?|static_cast|int|unsigned|float|double|size_t")
_LARGEST_TILE = 1024


class Site:
    def __init__(self, unit: Unit, launch: Launch, kernel: Function) -> None:
        self._unit, self._launch, self._kernel, self._text = unit, launch, kernel, unit.syntax.text
        self._given: dict[str, str] = {}
        self.examples: dict[str, object] = {}
        self._is_in_grid = False
        self.extra: dict[str, str] = {}
        """Sizes that only the grid or the block needs, by their text."""
        for parameter, node in zip(kernel.parameters, launch.arguments, strict=False):
            if parameter.is_scalar:
                if node.type != "number_literal":
                    self._given.setdefault(self._key(node), parameter.name)
                if (value := Evaluator(unit).constant(node)) is not None:
                    self.examples[parameter.name] = value
        self.templates = [self._template_argument(node) for node in launch.template_arguments]
        grid, block, *rest = launch.configuration[:3]
        threads = self._block(block, self.templates)
        self.configuration = ", ".join([self._grid(grid, threads), threads, *map(self._spelt, rest)])
        unwritten = kernel.template_parameters[len(self.templates) :]
        self.templates += ["float" for each in unwritten if each.kind == "type_parameter" and not each.value]

    def _grid(self, node: Node, threads: str) -> str:
        """One that the host function is simply handed is taken to cover the kernel's size, if that bounds it."""
        self._is_in_grid = True
        spelt = self._spelt(node)
        self._is_in_grid = False
        sizes = [each.name for each in self._kernel.parameters if each.is_scalar and integer_type(each.base)]
        sole = re.fullmatch(r"(?:dim3)?[( ]*(\w+)(?:, 1)*[) ]*", spelt)
        if len(sizes) != 1 or not sole or sole[1] not in self.extra.values() or not self._bounds_the_grid(sizes[0]):
            return spelt
        self.extra.clear()
        return f"({sizes[0]} + dim3({threads}).x - 1) / dim3({threads}).x"

    def _bounds_the_grid(self, size: str) -> bool:
        """Whether the kernel holds a position in the whole grid against this size."""
        for test in syntax.find(self._kernel.body, "binary_expression"):
            left, symbol, right = (syntax.field(test, name) for name in ("left", "operator", "right"))
            if left and self._text(symbol) in ("<", ">=") and self._text(right) == size:
                variables = filter(None, map(self._unit.names.resolve, syntax.find(left, "identifier")))
                if any("blockIdx" in self._text(node) for node in (left, *(each.value for each in variables))):
                    return True
        return False

    def _block(self, node: Node, templates: list[str]) -> str:
        """What is known only when the program runs is taken to be the kernel's own constant, or else the usual."""
        spelt = self._spelt(node)
        uses = sum(WORD.findall(spelt).count(name) for name in self.extra.values())
        usual = next(filter(str.isdigit, templates), "256" if uses == 1 else "16")
        self._given |= dict.fromkeys(self.extra, usual)
        self.extra.clear()
        return self._spelt(node)

    def _key(self, node: Node) -> str:
        return "".join(self._text(syntax.unwrapped(node)).split())

    def _template_argument(self, node: Node) -> str:
        if (value := Evaluator(self._unit).constant(node)) is not None:
            return str(value)
        own = [each.name for each in self._launch.enclosing.template_parameters] if self._launch.enclosing else []
        written = self._unit.names.underlying(syntax.field(node, "type") or node)
        return "float" if written in ("scalar_t", *own) else written

    def _spelt(self, node: Node) -> str:
        names = self._unit.names
        if self._key(node) in self._given:
            return self._given[self._key(node)]
        if node.type in ("identifier", "type_identifier") and (declaration := names.resolve(node)):
            return self._variable(declaration, node)
        is_method = node.type == "call_expression" and syntax.field(node, "function", "field") is not None
        owner = syntax.field(node, "argument") if node.type == "field_expression" else None
        held = names.resolve(owner) if owner else None
        is_axis = held is not None and held.base == "dim3" and held.kind == "variable"
        called = self._unit.callee_name(node) if node.type == "call_expression" else "int"
        is_foreign = not self._unit.defines(called) and not _ARITHMETIC.fullmatch(called)
        if is_method or is_foreign or node.type == "subscript_expression" or (owner and not is_axis):
            return self._unknown(node)
        if node.type == "sizeof_expression":
            return self._text(node) if re.search(r"float|int|char|double", self._text(node)) else "sizeof(float)"
        return " ".join(map(self._spelt, node.children)) if node.children else self._text(node)

    def _variable(self, declaration: Declaration, use: Node) -> str:
        value, changes = declaration.value, self._unit.names.changes(declaration)
        is_local = self._unit.enclosing(declaration.node) is not None
        if declaration.kind == "alias" or (not is_local and "const" in " ".join(declaration.qualifiers)):
            return declaration.name
        last = {
            self._text(syntax.field(each, "left", "field")): each for each in changes if each.end_byte < use.start_byte
        }
        if any(self._text(syntax.field(each, "operator")) != "=" for each in last.values()):
            return self._unknown(use)
        value = syntax.field(last.pop(""), "right") if "" in last else value
        if declaration.base == "dim3":
            is_list = value is not None and value.type.endswith("_list")
            whole = f"dim3({', '.join(map(self._spelt, syntax.parts(value) if is_list else filter(None, [value])))})"
            axes = (
                self._spelt(syntax.field(last[axis], "right") or use) if axis in last else f"{whole}.{axis}"
                for axis in "xyz"
            )
            return f"dim3({', '.join(axes)})" if last else whole
        if value is None or declaration.kind == "parameter" or declaration.name in WORD.findall(self._text(value)):
            return self._unknown(use)
        spelt = self._spelt(syntax.parts(value)[0] if value.type.endswith("_list") else value)
        count = (
            Evaluator(self._unit).constant(use)
            if self._is_in_grid and not set(WORD.findall(spelt)) & {*self._given.values()}
            else None
        )
        if count and count > _LARGEST_TILE:
            # A number this large is how much data the program has, and another program would have more or less.
            self.examples[name := self._unknown(use)] = count
            return name
        return f"int({spelt})" if re.search(r"ceil|float|double", spelt) else f"({spelt})"

    def _unknown(self, node: Node) -> str:
        """It is named after the variable that holds it, where there is one."""
        holder = (
            syntax.field(node.parent, "declarator") if node.parent and node.parent.type == "init_declarator" else node
        )
        name = "_".join(re.findall(r"\w+", self._text(holder)))
        taken = {each.name for each in self._kernel.parameters}
        return self.extra.setdefault(self._key(node), f"{name}_" if name in taken else name)
