"""Running the user's Python for its output."""

from dataclasses import dataclass

from lanewise.chips import Tpu
from lanewise.findings import Finding
from lanewise.jobs import Job
from lanewise.programs import Module, PythonProgram
from lanewise.sources import Source


@dataclass(frozen=True)
class RunScript(Job[tuple[int, tuple[Finding, ...]]]):
    """Runs a module as `__main__`, and gives its exit status and where it raised."""

    in_users_python = True

    module: Module
    sources: tuple[Source, ...]
    args: tuple[str, ...]
    on_device: bool
    emulated: Tpu | None
    """The chip whose kernels are to run in the interpreter."""

    @property
    def starts_with_jax(self) -> bool:
        return self.emulated is not None


@dataclass(frozen=True)
class RunExample(Job[None]):
    """Calls an entry point with its example inputs, and prints what it returns."""

    in_users_python = True

    program: PythonProgram
    on_device: bool
    emulated: Tpu | None

    @property
    def starts_with_jax(self) -> bool:
        return not self.on_device
