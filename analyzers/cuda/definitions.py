"""Where each kernel is defined and how it is launched, kept by slice as findings are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from analyzers.cuda.kernels import launch_bound
from analyzers.cuda.launches import Configuration, commented, launch_sites
from analyzers.cuda.slices import Outline, Text
from lanewise.chips import Gpu
from lanewise.programs import NativeProgram
from lanewise.spans import Span


@dataclass(frozen=True)
class KernelPlace:
    name: str
    name_span: Span
    span: Span
    """The whole definition, with its `template`."""
    configurations: tuple[Configuration, ...] = ()
    text: Text | None = None

    def bound(self, template_arguments: tuple[int | str, ...], chip: Gpu) -> int | None:
        """The most threads that `__launch_bounds__` allows an instance."""
        unit, functions = self.text.parse(chip) if self.text else (None, [])
        found = (launch_bound(unit, each, template_arguments) for each in functions if unit and each.name == self.name)
        return next((bound[1] for bound in found if bound), None)


def kernel_places(program: NativeProgram, chip: Gpu) -> Iterator[KernelPlace]:
    """In the main file and its headers."""
    outline = Outline(program, chip)
    launched: dict[str, list[Configuration]] = {}
    for _, site in launch_sites(outline, chip):
        launched.setdefault(site.kernel, []).append(site.configuration)
    for root in sorted(outline.kernels):
        cut = outline.slice(root, outline.needs([root]))
        for place in _places(cut.text, chip):
            configurations = (*commented(cut.text, chip), *launched.get(place.name, ()))
            yield replace(
                place, name_span=cut.span(place.name_span), span=cut.span(place.span), configurations=configurations
            )


@lru_cache(maxsize=4096)
def _places(text: Text, chip: Gpu) -> tuple[KernelPlace, ...]:
    unit, functions = text.parse(chip)
    span = unit.syntax.span
    return tuple(
        KernelPlace(
            each.name,
            span(each.name_node),
            span(each.node.parent or each.node if each.template_parameters else each.node),
            text=text,
        )
        for each in functions
        if each.is_kernel
    )
