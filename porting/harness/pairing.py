"""Decides how each kernel is called, and writes the same `main` for an original and its candidate."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources

from analyzers.cuda.unit import Function, Unit
from lanewise.chips import Gpu
from lanewise.errors import CannotRun
from lanewise.findings import Finding
from lanewise.programs import NativeProgram
from lanewise.sources import Source
from lanewise.spans import Span
from porting.harness.calls import Call, NoHarness
from porting.harness.comments import Comment, add_comment, commented_call, comments_by_kernel, kernel_named_in
from porting.harness.sites import Daring, Site
from porting.harness.torch import uses_torch, without_torch

HEADER, _TORCH_HEADER = "lanewise_harness.h", "lanewise_torch.h"
_OWN_MAIN = "lanewise_replaced_main"

# Boldest first.
_DARINGS = (Daring(True, True), Daring(True, False), Daring(False, False))


@dataclass(frozen=True)
class Harnessed:
    original: NativeProgram
    candidate: NativeProgram
    calls: tuple[str, ...]
    """What the original's `main` calls, for people to read."""

    @property
    def note(self) -> str:
        return f"The harness calls {'; '.join(self.calls)}."


class Side:
    """One of the two programs."""

    def __init__(self, program: NativeProgram, chip: Gpu) -> None:
        self.program = program
        self.unit = Unit(program, chip)
        self.comments = comments_by_kernel(program, self.unit)
        self.kernels = {kernel.name: kernel for kernel in self.unit.kernels}
        self.is_hip = program.main.language == "hip"

    def sites(self, kernel: str) -> list[Site]:
        return [Site(self.unit, launch) for launch in self.unit.launches if launch.kernel == kernel]

    def with_main(self, calls: list[Call]) -> NativeProgram:
        return self.running("".join(call.statement() for call in calls))

    def running(self, statements: str, header: str = HEADER) -> NativeProgram:
        """The user's lines keep their numbers, so findings land on them."""
        program, folder = self.program, self.program.main.path.parent
        own = list(dict.fromkeys((HEADER, header)))
        if uses_torch(program):
            own.append(_TORCH_HEADER)
            stripped = [
                without_torch(source, os.path.relpath(folder / _TORCH_HEADER, source.path.parent))
                for source in program.sources
            ]
            program = replace(program, units=tuple(stripped[:1]), headers=tuple(stripped[len(program.units) :]))
        text = program.main.text
        for function in self.unit.functions:
            if function.qualified_name == "main":
                span = self.unit.syntax.span(function.name_node)
                start = program.main.offset(span.line, span.column)
                text = text[:start] + _OWN_MAIN + text[start + len("main") :]
        text += f'\n#include "{header}"\n\nint main() {{\n{statements}}}\n'
        headers = [Source(folder / name, (resources.files(__package__) / "include" / name).read_text()) for name in own]
        return NativeProgram(
            (replace(program.main, text=text), *program.units[1:]), (*program.headers, *headers), program.flags
        )


class Harness:
    def __init__(self, original: Side, candidate: Side, entry: str | None, inputs: str | None) -> None:
        self._original, self._candidate = original, candidate
        self.problems: dict[str, Finding] = {}
        """For each kernel that could not be called, why."""
        self._kernels = [name for name in original.kernels if entry in (None, name)]
        if entry and not self._kernels and not original.unit.has_main:
            names = ", ".join(original.kernels) or "none"
            raise CannotRun(f"{original.program.main.path.name} has no kernel named {entry}. It has: {names}.")
        if inputs is not None:
            self._kernels = [name for name in self._kernels if kernel_named_in(inputs) in (None, name)]
            if len(self._kernels) != 1:
                raise CannotRun(f"--inputs is for one kernel. Choose from {', '.join(original.kernels)} with --entry.")
            original.comments = {self._kernels[0]: [Comment(Span(original.program.main.path), inputs)]}

    @property
    def uses_torch(self) -> bool:
        return uses_torch(self._original.program)

    @property
    def is_needed(self) -> bool:
        """A comment comes before a `main`, and a `main` before a launch site."""
        is_commented = any(name in self._original.comments for name in self._kernels)
        is_covered = all(name in self._original.comments or self._original.sites(name) for name in self._kernels)
        return not self._original.unit.has_main or (is_commented and is_covered)

    def attempts(self) -> Iterator[Harnessed]:
        """The later ones are for an original that is not defined on the earlier ones' inputs."""
        made: list[Harnessed] = []
        for daring in _DARINGS:
            pairs = {
                str(first): (first, second) for name in self._kernels for first, second in self._calls(name, daring)
            }
            firsts, seconds = [first for first, _ in pairs.values()], [second for _, second in pairs.values()]
            attempt = Harnessed(self._original.with_main(firsts), self._candidate.with_main(seconds), tuple(pairs))
            if pairs and attempt not in made:
                made.append(attempt)
                yield attempt

    def _calls(self, name: str, daring: Daring) -> list[tuple[Call, Call]]:
        kernel = self._original.kernels[name]
        try:
            if name in self._original.comments:
                return self._from_comments(kernel)
            if not (sites := self._original.sites(name)):
                raise NoHarness("is never launched in this file")
            return [pair for number, site in enumerate(sites) for pair in self._from_site(name, number, site, daring)]
        except NoHarness as why:
            fix = add_comment(kernel, self._original.unit)
            message = (
                f"`{name}` {why}, so it has no inputs. Put `{fix.edits[0].text.strip()}` above it, with its real sizes."
            )
            span = self._original.unit.syntax.span(kernel.name_node)
            self.problems[name] = Finding(span, "no-inputs", "warning", "analysis", message, (fix,))
            return []

    def _counterpart(self, name: str) -> Function:
        if name not in self._candidate.kernels:
            raise CannotRun(f"{self._candidate.program.main.path} has no kernel named {name}, as the original does.")
        return self._candidate.kernels[name]

    def _from_comments(self, kernel: Function) -> list[tuple[Call, Call]]:
        comments, own = self._original.comments[kernel.name], self._candidate.comments.get(kernel.name, [])
        # A port carries its original's comment, which --inputs overrides on both sides.
        own_by_place = own if len(own) == len(comments) and comments[0].span.has_end else [None] * len(comments)
        counterpart = self._counterpart(kernel.name)
        # The candidate may call its parameters something else.
        renamed = tuple(
            replace(mine, name=theirs.name)
            for mine, theirs in zip(counterpart.parameters, kernel.parameters, strict=False)
        )
        return [
            (
                commented_call(kernel, comment, self._original.is_hip),
                commented_call(replace(counterpart, parameters=renamed), comment, self._candidate.is_hip, its_own),
            )
            for comment, its_own in zip(comments, own_by_place, strict=True)
        ]

    def _from_site(self, name: str, number: int, site: Site, daring: Daring) -> Iterator[tuple[Call, Call]]:
        if site.host:
            # The first launch speaks for a host function that makes several, so that it is called once.
            launches = self._original.unit.launches
            site = Site(self._original.unit, next(each for each in launches if each.enclosing is site.host))
        inputs = site.inputs(daring)
        calls = site.calls(inputs)
        hosts = {function.name: function for function in self._candidate.unit.functions}
        if site.host and site.host.name in hosts:
            return zip(calls, (replace(call, function=hosts[call.function.name]) for call in calls), strict=True)
        counterpart = self._counterpart(name)
        if site.host:
            # A candidate that is only a kernel is launched as the original is.
            site.host = None
            inputs = site.inputs(daring)
            calls = site.calls(inputs)
        own_sites = self._candidate.sites(name)
        if len(own_sites) <= number or own_sites[number].host:
            return zip(calls, (replace(call, function=counterpart) for call in calls), strict=True)
        own_calls = own_sites[number].calls(inputs)
        if len(own_calls) < len(calls):
            raise NoHarness("is dispatched for fewer types in the candidate")
        return zip(calls, own_calls, strict=False)
