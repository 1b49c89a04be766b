from backends.toolchains.compiler import Compiler
from backends.toolchains.hip import find as find_hip
from backends.toolchains.nvcc import find as find_nvcc
from backends.worker.context import Context
from lanewise.chips import Gpu
from lanewise.jobs.native_builds import Compilation, CompileNative


def run(job: CompileNative, context: Context) -> Compilation:
    return compiler_for(job.chip).compile(job.program, context.scratch)


def compiler_for(chip: Gpu) -> Compiler:
    return find_hip(chip) if chip.dialect == "hip" else find_nvcc(chip)
