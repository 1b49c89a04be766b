"""All the checks of a Python candidate against its original."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from analyzers.python.outline import outline
from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.trials import (
    Baseline,
    Expected,
    Plan,
    PlanSizes,
    Results,
    RunCandidate,
    RunOriginal,
    ShakeOriginal,
    Shape,
    Trial,
)
from lanewise.programs import PythonProgram
from lanewise.targets import Target
from lanewise.verdicts import CANDIDATE_FAILED, Evidence, not_compared, stopped_short
from lanewise.wording import counted
from workflows.devices import NOT_WORTH_A_DEVICE, find_device, without_device
from workflows.python.compiling import compile_check
from workflows.python.loading import entry_span
from workflows.requests import Options
from workflows.together import together
from workflows.workspace import Workspace

if TYPE_CHECKING:
    from workflows.python.judging import Judge


async def verify_python(
    original: PythonProgram,
    candidate: PythonProgram,
    target: Target,
    options: Options,
    workspace: Workspace,
    *,
    gradients: bool = False,
    compiled: Awaitable[Evidence] | None = None,
    small_blocks: dict[str, int] | None = None,
) -> Evidence:
    """`compiled` stands in for `lower` and `compile`, for a caller that has already asked the compiler.

    `small_blocks` gives other values to the candidate's block-size constants while it is tried at sizes that do not
    divide, so that three blocks an axis stay cheap.
    """
    device = await find_device(target, workspace)
    seed = options.fresh_seed()
    comparison = _Comparison(
        original, candidate, options, seed, gradients, small_blocks or {}, small_blocks is not None
    )
    steps = compiled or compile_check(candidate, target, workspace), comparison.run(target, workspace)
    evidence = sum(await together(*steps), Evidence())
    if device is None:
        return evidence + without_device(target)
    if evidence.status == "failed" or comparison.baseline is None:
        return evidence + NOT_WORTH_A_DEVICE
    from workflows.python.on_device import DeviceCheck  # It brings NumPy.

    check = DeviceCheck(original, candidate, target, device, "tpu", replace(options, seed=seed), workspace)
    return evidence + await check.evidence(comparison.baseline)


@dataclass
class _Comparison:
    original: PythonProgram
    candidate: PythonProgram
    options: Options
    seed: int
    gradients: bool
    small_blocks: dict[str, int]
    is_our_port: bool
    baseline: Baseline | None = None
    """What the original gave, once it has run."""

    async def run(self, target: Target, workspace: Workspace) -> Evidence:
        chip = target.tpu
        try:
            workspace.progress("Choosing sizes")
            plan = await workspace.run(
                PlanSizes(self.candidate, chip, self.small_blocks, self._written_sizes(), self.original), target
            )
            workspace.progress("Running the original")
            try:
                job = RunOriginal(self.original, chip, plan, self.seed, self.gradients)
                baseline = self.baseline = await workspace.run(job, target)
            except Faulted as fault:
                why = f"The original did not run: {fault}"
                return not_compared(why, fault.findings)
            # The original's process is gone by now, and with it every copy of its results but ours.
            workspace.progress("Running the candidate in the interpreter")
            trials = tuple(expected.trial for expected in baseline.trials)
            running = workspace.run(RunCandidate(self.candidate, chip, trials, self.seed, self.small_blocks), target)
            judging = asyncio.create_task(asyncio.to_thread(self._judge_of, baseline))
            results = await running
        except (Faulted, Unavailable) as error:
            return stopped_short(error)
        judge = await judging
        verdict = await asyncio.to_thread(self._verdict, judge, plan, trials, results)
        if verdict.status == "failed" and (near := await asyncio.to_thread(judge.near_misses, results)):
            baseline = self.baseline = await self._shaken(baseline, near, target, workspace)
            verdict = await asyncio.to_thread(lambda: self._verdict(self._judge_of(baseline), plan, trials, results))
        warnings = {warning.span: warning for result in results for warning in result.warnings}
        return verdict + Evidence(
            findings=tuple(warnings.values()), notes=(*self._notes(plan, trials), *baseline.notes)
        )

    async def _shaken(self, baseline: Baseline, near: list[Expected], target: Target, workspace: Workspace) -> Baseline:
        """Where one element holds a row's whole error, two runs of the original may both round it well by luck."""
        workspace.progress("Measuring the original's own error")
        trials, notes = list(baseline.trials), list(baseline.notes)
        for at, expected in enumerate(trials):
            if any(expected is each for each in near):
                job = ShakeOriginal(self.original, target.tpu, expected, self.seed)
                try:
                    trials[at] = await workspace.run(job, target)
                except Faulted as fault:
                    notes.append(f"The original's own error on {expected.trial.label} was not measured again: {fault}")
        return replace(baseline, trials=tuple(trials), notes=tuple(notes))

    def _written_sizes(self) -> tuple[int, ...]:
        if self.is_our_port:
            return ()  # It raises for any size that it counts on.
        shape = outline(self.candidate.main)
        return tuple(shape.constants.union(*(found.numbers for found in shape.reached_from(self.candidate.entry.name))))

    def _judge_of(self, baseline: Baseline) -> "Judge":
        from workflows.python.judging import Judge  # NumPy stays out of a server that verifies nothing.

        return Judge(baseline, self.options.rtol, self.options.atol)

    def _verdict(self, judge: "Judge", plan: Plan, trials: Sequence[Trial], results: Sequence[Results]) -> Evidence:
        main, name = self.candidate.main, self.candidate.entry.name
        if difference := judge.first_difference(results):
            return Evidence.wrong("emulate", entry_span(self.candidate), difference, self.seed) + CANDIDATE_FAILED
        tried = "; ".join(dict.fromkeys(_shapes(x.shape for x in trial.inputs) for trial in trials))
        what = "Outputs"
        if any(trial.cotangents for trial in trials):
            has_weights = self.baseline and self.baseline.weights
            what += ", input gradients and weight gradients" if has_weights else " and input gradients"
        agreed = Evidence.passed(
            "emulate",
            f"{what} matched the original's in the interpreter, in {counted(len(trials), 'trial')} at {tried}, with "
            f"{judge.tolerances} (seed {self.seed}).",
        )
        idle = [kernel.name for kernel in outline(main).kernels_behind(name) if kernel.name not in plan.kernels]
        gap = (
            f"{', '.join(idle)} never ran on these inputs. Add a case that reaches it." if idle else judge.blind_spot()
        )
        if gap:
            return agreed + Evidence.skipped("coverage", gap)
        ran = f"{', '.join(plan.kernels)} ran" if plan.kernels else "The candidate ran, and has no Pallas kernel"
        return agreed + Evidence.passed(
            "coverage", f"{ran}. Zeros, an unchanged input or a constant would have failed."
        )

    def _notes(self, plan: Plan, trials: Sequence[Trial]) -> Iterator[str]:
        if plan.variants[0]:
            yield (
                f"The example ({_shapes(plan.example)}) is too large to interpret, so results were compared at smaller "
                "sizes."
            )
        if plan.is_heavy:
            yield "Its smallest sizes are slow to interpret, so edge values were left out."
        if self.small_blocks and not all(trial.is_main for trial in trials):
            yield f"For the sizes that do not divide, blocks were cut to at most {max(self.small_blocks.values())}."
        if plan.refusals:
            yield f"These sizes, which would not divide, were not tried: {'; '.join(plan.refusals)}."


def _shapes(shapes: Iterable[Shape]) -> str:
    return ", ".join(str(list(shape)) for shape in shapes) or "no inputs"
