from backends.worker.context import Context
from backends.worker.jobs.compile_native import compiler_for
from lanewise.jobs.native_builds import Compilation, Disassemble


def run(job: Disassemble, context: Context) -> Compilation:
    return compiler_for(job.chip).disassemble(job.program, job.form, context.scratch)
