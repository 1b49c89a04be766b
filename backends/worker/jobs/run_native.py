import subprocess

from backends.worker.context import Context
from backends.worker.jobs.compile_native import compiler_for
from lanewise.jobs.native_builds import Compilation, RunNative


def run(job: RunNative, context: Context) -> Compilation | int:
    executable = context.scratch / "program"
    built = compiler_for(job.chip).build(job.program, job.libraries, executable)
    if not built.succeeded:
        return built
    context.progress(f"Running on {job.chip.name}")
    status = subprocess.run([executable, *job.args], cwd=context.working_folder(job.program.main.path)).returncode
    # A signal is reported as a shell reports it.
    return status if status >= 0 else 128 - status
