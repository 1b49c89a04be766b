"""Gives a JAX function what the original's buffers held, and compares its results with what they held afterwards."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from backends.worker.python.arrays import Values, distance, dtype_named, is_floating, pack, widened
from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.trials import Baseline, Expected, Results, RunCandidate, Trial
from lanewise.programs import CaseSignature, PythonProgram
from lanewise.targets import Target
from lanewise.verdicts import CANDIDATE_FAILED, Evidence, not_compared, stopped_short
from lanewise.wording import quoted
from porting.from_cuda.interface import Interface, held_as
from porting.from_cuda.launchers import Launcher
from workflows.lifting.witnessing import Call, Testimony
from workflows.python.judging import Judge
from workflows.python.loading import entry_span
from workflows.requests import Options
from workflows.workspace import Workspace

# As between two native programs, the original's own error excuses no more than this part of a typical value.
_MOST_OWN_ERROR = {2: 1e-2 / 4, 4: 1e-3 / 4}


class _Misfit(Exception):
    """What the candidate returns cannot be what the kernel wrote."""


@dataclass(frozen=True)
class Comparison:
    launcher: Launcher
    interface: Interface
    testimony: Testimony
    options: Options

    def at_example(self) -> "Comparison":
        """For a Pallas port, which is made for the example's numbers and is slow to interpret."""
        example, scalars = self.interface.trials[0], self.interface.scalars
        calls = (
            call
            for call in self.testimony.calls
            if call.draw.sizes == example and scalars.items() <= call.draw.scalars.items()
        )
        return replace(self, testimony=replace(self.testimony, calls=tuple(calls)))

    async def evidence(self, candidate: PythonProgram, target: Target, workspace: Workspace) -> Evidence:
        """The `emulate` and `coverage` checks."""
        workspace.progress(f"Running {candidate.main.path.name} on the original's inputs")
        defined = [call for call in self.testimony.calls if not call.has_nan]
        if not defined:
            return not_compared("The original gives NaN on all the values that were tried.")
        try:
            calls, results, refused = await self._run(defined, candidate, target, workspace)
            judge = await asyncio.to_thread(self._judge, calls, results, {})
            if difference := await asyncio.to_thread(judge.first_difference, results):
                judge = await asyncio.to_thread(self._judge, calls, results, await self.testimony.shaken())
                difference = await asyncio.to_thread(judge.first_difference, results)
        except (Faulted, Unavailable) as error:
            return stopped_short(error)
        except _Misfit as misfit:
            return self._failure(candidate, str(misfit))
        if difference:
            return self._failure(candidate, difference)
        left_out = {call.draw.values.label for call in self.testimony.calls if call.has_nan}
        notes = [f"The original gives NaN on {' and '.join(sorted(left_out))}, so those were left out."] * bool(
            left_out
        )
        return self._agreement(judge, calls, candidate) + Evidence(notes=(*self.testimony.notes, *notes, *refused))

    async def _run(
        self, calls: list[Call], candidate: PythonProgram, target: Target, workspace: Workspace
    ) -> tuple[list[Call], list[Results], list[str]]:
        """Numbers are static, so calls that differ in them are separate jobs."""
        groups: dict[str, list[Call]] = {}
        for call in calls:
            numbers = [call.draw.scalars[name] for name in self.interface.scalars]
            groups.setdefault(str([*numbers, *(call.draw.sizes[name] for name in self.interface.keywords)]), []).append(
                call
            )
        ran, results, refused = list[Call](), list[Results](), list[str]()
        pending = list(groups.values())
        for group in pending:
            case = CaseSignature(self.interface.signature(group[0].draw.sizes, group[0].draw.scalars))
            program = replace(candidate, entry=replace(candidate.entry, case=case))
            job = RunCandidate(program, target.tpu, tuple(map(self._trial, group)), self.testimony.seed, {})
            try:
                results += await workspace.run(job, target)
                ran += group
            except Faulted as fault:
                # To raise `ValueError` at other sizes than the example's is to state a precondition.
                is_example = all(call.draw.sizes == self.interface.trials[0] for call in group)
                if is_example or "ValueError" not in str(fault):
                    raise
                by_sizes = {
                    str(call.draw.sizes): [each for each in group if each.draw.sizes == call.draw.sizes]
                    for call in group
                }
                pending += by_sizes.values() if len(by_sizes) > 1 else []
                refused += [f"It refuses {_sizes(group[0])}: {fault}"] if len(by_sizes) == 1 else []
        if not ran:
            raise _Misfit(refused[0])
        return ran, results, refused

    def _trial(self, call: Call) -> Trial:
        sizes = call.draw.sizes
        inputs = (
            call.before[array.name][: array.count_at(sizes)]
            .reshape(array.shape_at(sizes))
            .astype(dtype_named(held_as(array.dtype)))
            for array in sorted(self.interface.inputs, key=lambda array: self.interface.python_name(array.name))
        )
        return Trial(call.draw.values.label, tuple(map(pack, inputs)), None, is_strict=False, is_main=True)

    def _judge(self, calls: Sequence[Call], results: Sequence[Results], shaken: Mapping[int, Call]) -> Judge:
        changed = {name for call in calls for name in call.changed}
        names = [
            name for name in calls[0].after if name in changed or name in (each.name for each in self.interface.outputs)
        ]
        trials = []
        for call, given in zip(calls, results, strict=True):
            if len(given.outputs) != len(names):
                wrote = quoted(names) or "nothing"
                raise _Misfit(f"The original writes {wrote}, and the candidate returns {len(given.outputs)} arrays.")
            shapes = {name: each.shape for name, each in zip(names, given.outputs, strict=True)}
            expected = [_written(call, name, shape) for name, shape in shapes.items()]
            other = shaken.get(id(call.draw), call)
            errors = (
                _own_error(own, _written(other, *each)) for own, each in zip(expected, shapes.items(), strict=True)
            )
            answer = Results(given.structure, tuple(map(pack, expected)), ())
            trials.append(Expected(self._trial(call), answer, tuple(map(pack, errors))))
        narrow = (each.dtype.name for each in calls[0].after.values() if is_floating(each.dtype) and each.itemsize == 2)
        return Judge(Baseline(tuple(trials), next(narrow, ""), ()), self.options.rtol, self.options.atol)

    def _failure(self, candidate: PythonProgram, difference: str) -> Evidence:
        return Evidence.wrong("emulate", entry_span(candidate), difference, self.testimony.seed) + CANDIDATE_FAILED

    def _agreement(self, judge: Judge, calls: Sequence[Call], candidate: PythonProgram) -> Evidence:
        kernels = [kernel.name for kernel in self.launcher.kernels]
        agreed = Evidence.passed(
            "emulate",
            f"{candidate.main.path.name} matched what {', '.join(kernels)} wrote in the emulator, in {len(calls)} "
            f"trials at {'; '.join(dict.fromkeys(map(_sizes, calls)))}, with {judge.tolerances} "
            f"(seed {self.testimony.seed}).",
        )
        idle = [name for name in kernels if name not in self.testimony.launched]
        if gap := f"{', '.join(idle)} never ran at these sizes." if idle else judge.blind_spot():
            return agreed + Evidence.skipped("coverage", gap)
        return agreed + Evidence.passed(
            "coverage", f"{', '.join(kernels)} ran. Zeros, an unchanged input or a constant would have failed."
        )


def _written(call: Call, name: str, shape: tuple[int, ...]) -> Values:
    """As much of a buffer as the candidate returns. The original must have left the rest alone."""
    before, after, count = call.before[name], call.after[name], math.prod(shape)
    if count > len(after) or before[count:].tobytes() != after[count:].tobytes():
        last = np.flatnonzero(before != after).max(initial=0)
        raise _Misfit(
            f"At {_sizes(call)}, the original writes `{name}` up to element {last}, and the candidate returns {count}."
        )
    held = after[:count].astype(dtype_named(held_as(after.dtype.name)))
    if held.dtype != after.dtype and not is_floating(held.dtype) and (held != after[:count]).any():
        raise _Misfit(f"At {_sizes(call)}, the original writes integers to `{name}` that 32 bits do not hold.")
    return held.reshape(shape)


def _own_error(values: Values, shaken: Values) -> Values:
    if not is_floating(values.dtype):
        return np.zeros((), np.float32)
    sizes = np.nan_to_num(np.abs(widened(values)), posinf=0)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
    return np.asarray(np.minimum(distance(values, [shaken]), _MOST_OWN_ERROR[values.itemsize] * typical))


def _sizes(call: Call) -> str:
    return ", ".join(f"{name}={size}" for name, size in call.draw.sizes.items()) or "its fixed sizes"
