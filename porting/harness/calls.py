"""One call of a kernel, or of the host function that launches it, as C++."""

from dataclasses import dataclass

from analyzers.cuda.names import Declaration
from analyzers.cuda.unit import Function


class NoHarness(Exception):
    """Why a kernel cannot be called, in words that go on from its name."""


@dataclass(frozen=True)
class Buffer:
    count: int
    integers: tuple[float, float]
    floats: tuple[float, float] = (-2, 2)
    filling: str = ""
    """The type of its values, where that is not for the parameter to say."""


@dataclass(frozen=True)
class Call:
    function: Function
    template_arguments: tuple[str, ...]
    arguments: tuple[Buffer | str, ...]
    configuration: str = ""
    """What goes between `<<<` and `>>>`. Empty for a host function."""

    def statement(self) -> str:
        """A block that makes the buffers, and calls."""
        function = self.function
        lines = ["lanewise_harness::Buffers lanewise_buffers;"]
        scope = function.qualified_name.rpartition("::")[0]
        lines += [f"using namespace {scope};"] if scope else []
        for parameter, argument in zip(function.template_parameters, self.template_arguments, strict=False):
            if parameter.kind == "type_parameter" and parameter.name != argument:
                lines.append(f"using {parameter.name} = {argument};")
        arguments = []
        for number, (parameter, given) in enumerate(zip(function.parameters, self.arguments, strict=False)):
            arguments.append(f"lanewise_{number}" if isinstance(given, Buffer) else given)
            if isinstance(given, Buffer):
                lines.append(f"auto* lanewise_{number} = {_making(given, parameter)};")
        brackets = f"<{', '.join(self.template_arguments)}>" if self.template_arguments else ""
        launch = f"<<<{self.configuration}>>>" if self.configuration else ""
        lines.append(f"{function.qualified_name}{brackets}{launch}({', '.join(arguments)});")
        return "  {\n" + "".join(f"    {line}\n" for line in lines) + "  }\n"

    def __str__(self) -> str:
        brackets = f"<{', '.join(self.template_arguments)}>" if self.template_arguments else ""
        launch = f"<<<{self.configuration}>>>" if self.configuration else ""
        pairs = zip(self.function.parameters, self.arguments, strict=False)
        given = (
            f"{each.name}[{value.count}]" if isinstance(value, Buffer) else f"{each.name}={value}"
            for each, value in pairs
        )
        return f"{self.function.name}{brackets}{launch}({', '.join(given)})"


def _making(buffer: Buffer, parameter: Declaration) -> str:
    element = (buffer.filling or "float") if parameter.base == "void" else parameter.base
    types = ", ".join(filter(None, (element, buffer.filling)))
    floats, integers = (f"{{{low:g}, {high}}}" for low, high in (buffer.floats, buffer.integers))
    return f"lanewise_buffers.make<{types}>({buffer.count}, {floats}, {integers})"


def takes_buffer(parameter: Declaration) -> bool:
    return parameter.pointers + len(parameter.extents) == 1
