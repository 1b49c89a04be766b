"""The `compile` check for JAX and Pallas: the real TPU compiler, at the example's full size."""

from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.tpu import Compilation, CompileForTpu
from lanewise.programs import PythonProgram
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from workflows.workspace import Workspace


async def compile_check(program: PythonProgram, target: Target, workspace: Workspace) -> Evidence:
    return as_evidence(await compile_for_tpu(program, target, workspace), target)


async def compile_for_tpu(
    program: PythonProgram, target: Target, workspace: Workspace, baseline: PythonProgram | None = None
) -> Compilation:
    """A fault in tracing, and a crash or a hang of the compiler, come back as errors like any other."""
    workspace.progress(f"Compiling {program.main.path.name} for {target.chip.name}")
    try:
        return await workspace.run(CompileForTpu(program, target.tpu, baseline), target)
    except Faulted as fault:
        return Compilation("", errors=fault.findings)
    except Unavailable as missing:
        return Compilation("", unavailable=str(missing))


def as_evidence(compilation: Compilation, target: Target) -> Evidence:
    if compilation.errors:
        first = compilation.errors[0]
        detail = f"{first.span.path.name}:{first.span.line}: {first.message}"
        return Evidence.failed("compile", detail, compilation.errors)
    if compilation.unavailable:
        return Evidence.skipped("compile", compilation.unavailable)
    kernels = {0: "no Pallas kernel", 1: "1 kernel"}.get(compilation.kernels, f"{compilation.kernels} kernels")
    return Evidence.passed(
        "compile", f"{compilation.compiler} built it for {target.chip.name} at full size, with {kernels}."
    )
