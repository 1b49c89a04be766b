"""A translation unit as its functions and launches. This is the way in for rules, harnesses and porters."""

import re
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from analyzers.cuda.names import Declaration, Names, signature
from analyzers.cuda.predefined import cuda_arch, cuda_macros, hip_macros
from analyzers.cuda.scalars import size_of
from analyzers.cuda.syntax import Syntax, ancestors, field, find, last_name, parts, template_arguments, unwrapped
from lanewise.chips import Gpu
from lanewise.programs import NativeProgram
from lanewise.sources import Source

_SCOPES = ("namespace_definition", "struct_specifier", "class_specifier")


@dataclass(frozen=True, eq=False)
class Function:
    """A definition. `syntax.text` and `syntax.span` give any node's text and place."""

    name: str
    qualified_name: str
    is_kernel: bool
    template_parameters: tuple[Declaration, ...]
    parameters: tuple[Declaration, ...]
    node: Node
    name_node: Node
    body: Node

    @property
    def is_in_class(self) -> bool:
        return any(each.type == "field_declaration_list" for each in ancestors(self.node))

    def is_named(self, entry: str | None) -> bool:
        """With as many of its namespaces as are given. Template arguments and parameters are not looked at."""
        wanted, own = (re.split("[<(]", each)[0].strip(": ") for each in (entry or self.name, self.qualified_name))
        return f"::{own}".endswith(f"::{wanted}")

    def takes(self, count: int) -> bool:
        """Whether it can be called with so many arguments."""
        return sum(each.value is None for each in self.parameters) <= count <= len(self.parameters)


@dataclass(frozen=True, eq=False)
class Launch:
    """`kernel<template_arguments><<<configuration>>>(arguments)`, or the same through `hipLaunchKernelGGL`."""

    kernel: str
    """Its name without namespace or template arguments."""
    callee: Node
    template_arguments: tuple[Node, ...]
    configuration: tuple[Node, ...]
    """The grid and the block, then any bytes of shared memory and stream."""
    arguments: tuple[Node, ...]
    enclosing: Function | None
    node: Node


def predefined_for(program: NativeProgram, chip: Gpu) -> tuple[str, ...]:
    is_hip = program.main.language == "hip" and chip.dialect == "hip"
    return (*(hip_macros(chip) if is_hip else cuda_macros(cuda_arch(chip))), "HIP_KERNEL_NAME(...)=__VA_ARGS__")


class Unit:
    def __init__(self, program: NativeProgram, chip: Gpu, source: Source | None = None) -> None:
        """Reads `source`, or the main file, as the device pass of its own language's compiler does."""
        self.syntax = Syntax(program, source or program.main, predefined_for(program, chip))
        self.is_hip = program.main.language == "hip"
        self.names = Names(self.syntax)
        self._calls: dict[Function, list[Node]] = {}

    @cached_property
    def functions(self) -> list[Function]:
        return list(filter(None, map(self._function, find(self.syntax.root, "function_definition"))))

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.functions if function.is_kernel]

    @property
    def has_main(self) -> bool:
        return any(function.qualified_name == "main" for function in self.functions)

    @cached_property
    def launches(self) -> list[Launch]:
        return list(filter(None, map(self._launch, find(self.syntax.root, "call_expression"))))

    def launches_of(self, kernel: Function) -> list[Launch]:
        """All that may be its own."""
        return [launch for launch in self._by_kernel.get(kernel.name, []) if kernel in self.kernels_of(launch)]

    def kernels_of(self, launch: Launch) -> list[Function]:
        """The definition that a launch reaches, or each that it may reach as far as can be told without types."""
        found = [each for each in self.overloads(launch.kernel) if each.is_kernel]
        if len(found) < 2:
            return found
        callee = "".join(self.syntax.text(launch.callee).split())
        name = callee.partition("<")[0]
        scopes = launch.enclosing.qualified_name.split("::")[:-1] if launch.enclosing else []
        for depth in range(len(scopes), -1, -1):
            scoped = name[2:] if name.startswith("::") else "::".join([*scopes[:depth], name])
            found = [each for each in found if each.qualified_name.partition("<")[0] == scoped] or found
        found = [each for each in found if each.takes(len(launch.arguments))] or found
        found = [each for each in found if all(map(self._may_take, each.parameters, launch.arguments))] or found
        if launch.template_arguments:
            specialized = [each for each in found if "".join(each.qualified_name.split()).endswith(callee)]
            found = specialized or [each for each in found if each.template_parameters] or found
        return found

    def _may_take(self, parameter: Declaration, argument: Node) -> bool:
        """False only for a variable that points at another type."""
        given = self.names.resolve(argument) if argument.type == "identifier" else None
        if not given or given.is_scalar or parameter.is_scalar:
            return True
        types = {self.names.underlying_base(each) for each in (given, parameter)}
        return len(types) == 1 or not all(map(size_of, types))

    def calls_in(self, function: Function) -> list[Node]:
        if function not in self._calls:
            self._calls[function] = find(function.body, "call_expression")
        return self._calls[function]

    def callee_name(self, call: Node) -> str:
        return self.syntax.text(last_name(field(call, "function")))

    def callee(self, call: Node) -> Function | None:
        """The definition that a call reaches, unless overloads leave that in doubt."""
        count = len(parts(field(call, "arguments")))
        fitting = [function for function in self.overloads(self.callee_name(call)) if function.takes(count)]
        return fitting[0] if len(fitting) == 1 else None

    def head(self, function: Function) -> str:
        """All that stands before its body."""
        return self.syntax.expansion.text[function.node.start_byte : function.body.start_byte]

    def callers_of(self, function: Function) -> list[tuple[Function, Node]]:
        callers = (each for each in self.functions if function.name in self.syntax.text(each.body))
        return [(each, call) for each in callers for call in self.calls_in(each) if self.callee(call) is function]

    def overloads(self, name: str) -> list[Function]:
        return self._by_name.get(name, [])

    def defines(self, name: str) -> bool:
        """Whether there is a function of this name."""
        return name in self._by_name

    @cached_property
    def records(self) -> dict[str, Node]:
        """The first definition of each struct and class."""
        found = [each for each in find(self.syntax.root, "struct_specifier", "class_specifier") if field(each, "body")]
        return {self.syntax.text(last_name(field(each, "name"))): each for each in reversed(found)}

    def enclosing(self, node: Node) -> Function | None:
        return next(filter(None, map(self._by_node.get, ancestors(node))), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Function]]:
        by_name: dict[str, list[Function]] = {}
        for function in self.functions:
            by_name.setdefault(function.name, []).append(function)
        return by_name

    @cached_property
    def _by_kernel(self) -> dict[str, list[Launch]]:
        by_kernel: dict[str, list[Launch]] = {}
        for launch in self.launches:
            by_kernel.setdefault(launch.kernel, []).append(launch)
        return by_kernel

    @cached_property
    def _by_node(self) -> dict[Node, Function]:
        return {function.node: function for function in self.functions}

    def _function(self, node: Node) -> Function | None:
        declarator, body, text = signature(node), field(node, "body"), self.syntax.text
        written = field(declarator, "declarator")
        if not body or not (name := last_name(written)):
            return None
        scopes = [text(field(scope, "name")) for scope in ancestors(node) if scope.type in _SCOPES]
        template = node.parent if node.parent and node.parent.type == "template_declaration" else None
        return Function(
            text(name),
            "::".join(filter(None, [*reversed(scopes), text(written)])),
            is_kernel="__global__" in self.syntax.expansion.text[node.start_byte : name.start_byte],
            template_parameters=self._declarations(field(template, "parameters")),
            parameters=self._declarations(field(declarator, "parameters")),
            node=node,
            name_node=name,
            body=body,
        )

    def _declarations(self, parameter_list: Node | None) -> tuple[Declaration, ...]:
        return tuple(each for parameter in parts(parameter_list) for each in self.names.declared_by(parameter))

    def _launch(self, call: Node) -> Launch | None:
        callee, arguments = field(call, "function"), parts(field(call, "arguments"))
        configuration = parts(next((child for child in call.children if child.type == "kernel_call_syntax"), None))
        if self.syntax.text(callee) == "hipLaunchKernelGGL" and len(arguments) >= 5:
            callee, configuration, arguments = arguments[0], arguments[1:5], arguments[5:]
        if not callee or len(configuration) < 2:
            return None
        callee = unwrapped(callee)
        name, given = self.syntax.text(last_name(callee)), tuple(template_arguments(callee))
        return Launch(name, callee, given, tuple(configuration), tuple(arguments), self.enclosing(call), call)
