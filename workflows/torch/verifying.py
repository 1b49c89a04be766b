"""All the checks of a JAX port against its PyTorch original, whoever wrote the port."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from analyzers.rules.reported.pytorch import DIVERGING_LAYER
from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.torch_models import Baseline, Example, Run, RunNnx, RunTorch, Trial
from lanewise.jobs.tpu import CompileForTpu
from lanewise.programs import PythonProgram
from lanewise.sources import Source
from lanewise.targets import Target
from lanewise.verdicts import Evidence, Outcome, not_compared, stopped_short
from lanewise.wording import counted
from workflows.devices import find_device, without_device
from workflows.python.compiling import as_evidence, compile_for_tpu
from workflows.python.loading import load_candidate
from workflows.requests import Options
from workflows.together import together
from workflows.torch.interpreters import jax_place, torch_place
from workflows.torch.judging import Judge
from workflows.torch.loading import load_original
from workflows.workspace import Workspace

_LAYERS_A_LIMIT = 40


async def verify_against_torch(original: Source, candidate: Source, options: Options, workspace: Workspace) -> Outcome:
    target = workspace.settings.target("pallas", options.target)
    program = load_original(original, options, workspace)
    port = load_candidate(program, (candidate,), workspace)
    try:
        reference = await run_original(program, target, options, workspace)
    except Faulted as fault:
        evidence = not_compared(f"The original did not run: {fault}", fault.findings)
    else:
        evidence = await reference.checks(port, workspace)
    return Outcome(target.chip.name, (candidate,), evidence)


async def run_original(program: PythonProgram, target: Target, options: Options, workspace: Workspace) -> "Reference":
    workspace.progress(f"Running `{program.entry.name}` in PyTorch")
    seed = options.fresh_seed()
    here = replace(target, place=await torch_place(target, workspace))
    baseline = await workspace.run(RunTorch(program, seed), here)
    return Reference(baseline, replace(target, place=await jax_place(target, workspace)), options, seed)


@dataclass(frozen=True)
class Reference:
    """What the original gave. Its process is gone, and with it every other copy."""

    baseline: Baseline
    target: Target
    options: Options
    seed: int

    async def checks(self, port: PythonProgram, workspace: Workspace) -> Evidence:
        if await find_device(self.target, workspace):
            device = Evidence.skipped("device", "A port from PyTorch is compared on the CPU only.")
        else:
            device = without_device(self.target)
        workspace.progress(f"Compiling {port.main.path.name} for {self.target.chip.name}, and comparing it")
        # The time limit is meant for one kernel, and compiling a network takes time for every layer.
        seconds = workspace.settings.limits.seconds * max(1, len(self.baseline.layers) / _LAYERS_A_LIMIT)
        workspace = replace(workspace, settings=workspace.settings.with_table("limits", seconds=seconds))
        return sum(await together(self._compiled(port, workspace), self._compared(port, workspace)), device)

    async def _compiled(self, port: PythonProgram, workspace: Workspace) -> Evidence:
        job = CompileForTpu(port, self.target.tpu, model=self.baseline.full)
        return as_evidence(await compile_for_tpu(job, self.target, workspace), self.target)

    async def _compared(self, port: PythonProgram, workspace: Workspace) -> Evidence:
        baseline = self.baseline
        try:
            job = RunNnx(port, baseline.tried, baseline.weights, baseline.trials, self.seed)
            runs = await workspace.run(job, self.target)
        except (Faulted, Unavailable) as error:
            return stopped_short(error, "port")
        return await asyncio.to_thread(self.verdict, runs) + Evidence(notes=tuple(self._notes()))

    def verdict(self, runs: Sequence[Run]) -> Evidence:
        judge = Judge(self.baseline, self.options.rtol, self.options.atol)
        if divergence := judge.first_divergence(runs):
            message = f"{divergence.message} Repeat it with --seed {self.seed}."
            finding = DIVERGING_LAYER.finding(divergence.span, message, origin="emulator")
            return Evidence.failed("emulate", message, [finding]) + Evidence.skipped("coverage", "The port failed.")
        weights = " with random weights" * any(each.spread for each in self.baseline.weights)
        agreed = Evidence.passed(
            "emulate",
            f"{_compared_things(self.baseline.runs[0], runs[0])} matched PyTorch's on the CPU{weights}, in "
            f"{counted(len(runs), 'trial')} {_settings(self.baseline.trials)} at {_shapes(self.baseline.tried)}, with "
            f"{judge.tolerance} (seed {self.seed}).",
        )
        if gap := judge.blind_spot(runs):
            return agreed + Evidence.skipped("coverage", gap)
        # With the user's own tolerance, how slight an error it catches is not looked into.
        is_default = self.options.rtol is None and self.options.atol is None
        wrong = ["Zeros", "an unchanged input", "a constant", *["a slight error"] * is_default]
        return agreed + Evidence.passed("coverage", f"{', '.join(wrong[:-1])} or {wrong[-1]} would have failed.")

    def _notes(self) -> Iterator[str]:
        baseline = self.baseline
        yield from baseline.notes
        if baseline.full != baseline.tried:
            yield f"The example ({_shapes(baseline.full)}) is large, so results were compared at smaller sizes."
        if not any(each.subject.endswith("gradient") for each in baseline.runs[0].readings):
            yield "PyTorch gives no gradient for this, so none was compared."


def _compared_things(expected: Run, actual: Run) -> str:
    keys = [{(each.subject, each.name, each.shape) for each in run.readings} for run in (expected, actual)]
    subjects = [subject for subject, _, _ in keys[0] & keys[1]]
    layers, gradients = subjects.count("layer"), any(each.endswith("gradient") for each in subjects)
    things = {
        "Outputs": True,
        counted(layers, "layer"): layers,
        "gradients": gradients,
        "buffers": "state" in subjects,
    }
    *most, last = [words for words, is_there in things.items() if is_there]
    return f"{', '.join(most)} and {last}" if most else last


def _settings(trials: Sequence[Trial]) -> str:
    modes = "training and evaluation modes" if any(each.is_training for each in trials) else "evaluation mode"
    calls = 1 + max(len(each.earlier) for each in trials)
    return f"in {modes}" + f", one of them over {calls} calls," * (calls > 1)


def _shapes(example: Example) -> str:
    return ", ".join(str(list(x.shape)) for x in example.inputs) or "no inputs"
