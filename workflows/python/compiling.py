"""The `compile` check for JAX and Pallas: the real TPU compiler, at the example's full size."""

import re
from dataclasses import replace

from analyzers.pallas.judging import explain
from analyzers.rules.pallas import vmem_overflow
from lanewise.errors import Faulted, Unavailable
from lanewise.findings import Finding
from lanewise.jobs.tpu import Compilation, CompileForTpu
from lanewise.kernels import Refusal
from lanewise.programs import PythonProgram
from lanewise.spans import Span
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from workflows.workspace import Workspace

_MOST_DEVICES = 64
_ADVICE = {
    "Expected matmul acc to be 32-bit": "Pass `preferred_element_type=jnp.float32`, and narrow the result.",
    "cannot statically prove that index": "If it is one, say so with `pl.multiple_of`.",
    "Loop with vector carry": "Keep the vector in scratch, or set `needs_layout_passes=False`.",
    r"Operation not supported\s+at location": "On a SparseCore it may need `needs_layout_passes=False`.",
}


async def compile_check(program: PythonProgram, target: Target, workspace: Workspace) -> Evidence:
    return as_evidence(await compile_for_tpu(program, target, workspace), target)


async def compile_for_tpu(
    program: PythonProgram,
    target: Target,
    workspace: Workspace,
    baseline: PythonProgram | None = None,
    *,
    reviews: bool = False,
) -> Compilation:
    """A fault in tracing, and a crash or a hang of the compiler, come back as errors like any other."""
    workspace.progress(f"Compiling {program.main.path.name} for {target.chip.name}")
    job = CompileForTpu(program, target.tpu, baseline, reviews)
    try:
        result = await _attempt(job, target, workspace)
        if 1 < result.devices_wanted <= _MOST_DEVICES:
            job = replace(job, devices=result.devices_wanted)
            result = await _attempt(job, target, workspace)
        if result.devices_wanted:
            return Compilation("", unavailable=f"Its mesh needs {result.devices_wanted} devices, so it was not traced.")
        return await _explained(result, job, target, workspace)
    except Unavailable as missing:
        return Compilation("", unavailable=str(missing))


async def _attempt(job: CompileForTpu, target: Target, workspace: Workspace) -> Compilation:
    try:
        return await workspace.run(job, target)
    except Faulted as fault:
        return Compilation("", errors=fault.findings)


async def _explained(result: Compilation, job: CompileForTpu, target: Target, workspace: Workspace) -> Compilation:
    chip, home = job.chip, Span(job.program.main.path)
    if result.errors and result.errors[0].code == "crash":
        crash, emptied = result.errors[0], await _attempt(replace(job, cut=0, baseline=None), target, workspace)
        if emptied.errors or not emptied.kernels:
            return result  # It is the user's own code that crashes.
        span = await _first_refused(result, emptied.lines, job, target, workspace) or emptied.kernels[0].span
        message = f"The compiler for {chip.name} crashed on this operation. Write it another way. {crash.message}"
        return replace(emptied, errors=(replace(crash, span=span, origin="compiler", message=message),))
    if result.errors:
        first = result.errors[0]
        return replace(result, errors=tuple(explain(Refusal(first.message, "", first.span), (), chip)) or result.errors)
    if not (refusal := result.refusal):
        guesses = [
            each for kernel in result.kernels if result.unavailable for each in vmem_overflow.estimate(kernel, chip)
        ]
        errors = tuple(each for each in guesses if each.severity == "error")
        return replace(result, errors=errors, warnings=tuple(each for each in guesses if each not in errors))
    if not (found := explain(refusal, result.kernels, chip)):
        line = refusal.span or await _first_refused(result, result.lines, job, target, workspace)
        span = line or next((kernel.span for kernel in result.kernels), home)
        found = [Finding(span, "compile-error", "error", "compiler", _message(refusal, chip.name))]
    return replace(result, errors=tuple(found))


async def _first_refused(
    failure: Compilation, lines: tuple[Span | None, ...], job: CompileForTpu, target: Target, workspace: Workspace
) -> Span | None:
    """Finds the operation by halving: the kernels fail in the same way when cut just after it, and not just before."""

    def signature(result: Compilation) -> str:
        return re.sub(r"\d+", "", result.refusal.cause) if result.refusal else "".join(x.code for x in result.errors)

    async def fails(length: int) -> bool:
        shorter = replace(job, cut=length, baseline=None, reviews=False)
        return signature(await _attempt(shorter, target, workspace)) == signature(failure)

    workspace.progress("Looking for the operation that the compiler refuses")
    # Only the end of each line is worth trying.
    ends = [0] + [n + 1 for n, line in enumerate(lines) if n + 1 == len(lines) or _row(line) != _row(lines[n + 1])]
    low, high = -1, len(ends) - 1
    while high - low > 1:
        middle = (low + high + 1) // 2
        low, high = (low, middle) if await fails(ends[middle]) else (middle, high)
    return _row(lines[ends[high] - 1]) if high else None


def _row(span: Span | None) -> Span | None:
    return span and Span(span.path, span.line)


def _message(refusal: Refusal, chip: str) -> str:
    if missing := re.search(r"Unimplemented primitive in Pallas TPU lowering([^:]*): (\w+)", refusal.text):
        kind = "SparseCore" if "sc_" in missing[1].lower() else "TPU"
        return (
            f"Mosaic has no `{missing[2]}`, so this cannot run inside a {kind} kernel. Compute it outside the kernel, "
            "or from other operations."
        )
    advice = next((f" {advice}" for sign, advice in _ADVICE.items() if re.search(sign, refusal.text)), "")
    return f"The compiler for {chip} refused this: {refusal.cause}{advice}"


def as_evidence(compilation: Compilation, target: Target) -> Evidence:
    if compilation.errors:
        return Evidence.failed_by("compile", compilation.errors)
    if compilation.unavailable:
        return Evidence.skipped("compile", compilation.unavailable, compilation.warnings)
    count = len(compilation.kernels)
    kernels = {0: "no Pallas kernel", 1: "1 kernel"}.get(count, f"{count} kernels")
    return Evidence.passed(
        "compile", f"{compilation.compiler} built it for {target.chip.name} at full size, with {kernels}."
    )
