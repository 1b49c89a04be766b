"""Building CUDA and HIP programs with a GPU's real compiler."""

from dataclasses import dataclass

from lanewise.chips import Gpu
from lanewise.jobs import Job
from lanewise.programs import NativeProgram


@dataclass(frozen=True)
class Compilation:
    compiler: str
    """Its name and version, as people should see them."""
    succeeded: bool
    log: str
    """All that it printed, with each kernel's resources."""


@dataclass(frozen=True)
class CompileNative(Job[Compilation]):
    """Compiles every unit for the chip, as far as an object file."""

    program: NativeProgram
    chip: Gpu


@dataclass(frozen=True)
class RunNative(Job[Compilation | int]):
    """Builds, links and runs. The answer is the program's exit status, or the compilation if that failed."""

    program: NativeProgram
    chip: Gpu
    libraries: tuple[str, ...]
    args: tuple[str, ...]
