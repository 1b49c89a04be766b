"""All the checks of a Python candidate against its original."""

import asyncio
import secrets
from collections.abc import Awaitable, Iterable, Sequence

from analyzers.python.outline import outline
from lanewise.errors import Faulted, Unavailable
from lanewise.findings import Finding
from lanewise.jobs.trials import Baseline, Plan, PlanSizes, Results, RunCandidate, RunOriginal, Shape
from lanewise.programs import PythonProgram
from lanewise.spans import Span
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from workflows.devices import device_check
from workflows.python.compiling import compile_check
from workflows.requests import Options
from workflows.together import together
from workflows.workspace import Workspace

_NOTHING_COMPARED = Evidence.skipped("coverage", "Nothing was compared.")


async def verify_python(
    original: PythonProgram,
    candidate: PythonProgram,
    target: Target,
    options: Options,
    workspace: Workspace,
    *,
    gradients: bool = False,
    compiled: Awaitable[Evidence] | None = None,
) -> Evidence:
    """`compiled` stands in for the compile check, for a caller that has already asked the compiler."""
    device = await device_check(target, workspace)
    comparison = _compare(original, candidate, target, options, workspace, gradients)
    return sum(await together(compiled or compile_check(candidate, target, workspace), comparison), device)


async def _compare(
    original: PythonProgram,
    candidate: PythonProgram,
    target: Target,
    options: Options,
    workspace: Workspace,
    gradients: bool,
) -> Evidence:
    seed = secrets.randbelow(2**31) if options.seed is None else options.seed
    try:
        workspace.progress("Choosing sizes")
        plan = await workspace.run(PlanSizes(candidate, target.tpu), target)
        workspace.progress("Running the original")
        try:
            baseline = await workspace.run(RunOriginal(original, target.tpu, plan.variants, seed, gradients), target)
        except Faulted as fault:
            return Evidence.skipped("emulate", f"The original did not run: {fault}", fault.findings) + _NOTHING_COMPARED
        # The original's process is gone by now, and with it every copy of its results but ours.
        workspace.progress("Running the candidate in the interpreter")
        trials = tuple(expected.trial for expected in baseline.trials)
        results = await workspace.run(RunCandidate(candidate, target.tpu, trials, seed), target)
    except Unavailable as missing:
        return Evidence.skipped("emulate", str(missing)) + _NOTHING_COMPARED
    except Faulted as fault:
        return Evidence.failed("emulate", f"The candidate did not run: {fault}", fault.findings) + _NOTHING_COMPARED
    return await asyncio.to_thread(_judge, candidate, plan, baseline, results, options, seed)


def _judge(
    candidate: PythonProgram, plan: Plan, baseline: Baseline, results: Sequence[Results], options: Options, seed: int
) -> Evidence:
    from workflows.python.judging import Judge  # NumPy stays out of a server that verifies nothing.

    judge = Judge(baseline, options.rtol, options.atol)
    notes = Evidence(notes=(*_size_notes(plan), *baseline.notes))
    shape = outline(candidate.main)
    if difference := judge.first_difference(results):
        message = f"{difference} Repeat it with --seed {seed}."
        entry = shape.definition(candidate.entry.name)
        span = Span(candidate.main.path, entry.first_line if entry else 1)
        wrong = Evidence.failed("emulate", message, [Finding(span, "wrong-result", "error", "emulator", message)])
        return wrong + Evidence.passed("coverage", "The trials told the two apart.") + notes
    trials = [expected.trial for expected in baseline.trials]
    tried = "; ".join(dict.fromkeys(_shapes(x.shape for x in trial.inputs) for trial in trials))
    what = "Outputs and gradients" if any(trial.cotangents for trial in trials) else "Outputs"
    agreed = Evidence.passed(
        "emulate",
        f"{what} matched the original's in the interpreter, in {len(trials)} trials at {tried}, with "
        f"{judge.tolerances} (seed {seed}).",
    )
    idle = [kernel.name for kernel in shape.kernels_behind(candidate.entry.name) if kernel.name not in plan.kernels]
    gap = f"{', '.join(idle)} never ran on these inputs. Add a case that reaches it." if idle else judge.blind_spot()
    if gap:
        return agreed + Evidence.skipped("coverage", gap) + notes
    ran = f"{', '.join(plan.kernels)} ran" if plan.kernels else "The candidate ran, and has no Pallas kernel"
    caught = Evidence.passed("coverage", f"{ran}. Zeros, an unchanged input or a constant would have been caught.")
    return agreed + caught + notes


def _shapes(shapes: Iterable[Shape]) -> str:
    return ", ".join(str(list(shape)) for shape in shapes) or "no inputs"


def _size_notes(plan: Plan) -> list[str]:
    notes = []
    if plan.variants[0]:
        notes.append(
            f"The example ({_shapes(plan.example)}) is too large to interpret, so results were compared at smaller "
            "sizes. It was compiled at full size."
        )
    if plan.refusals:
        notes.append(f"The candidate does not take these sizes, which would not divide: {'; '.join(plan.refusals)}.")
    return notes
