"""Tracing JAX, and compiling it for a TPU."""

from dataclasses import dataclass

from lanewise.chips import Tpu
from lanewise.findings import Finding
from lanewise.jobs import Job
from lanewise.programs import PythonProgram
from lanewise.traced import Traced


@dataclass(frozen=True)
class TraceProgram(Job[Traced]):
    in_users_python = True

    program: PythonProgram
    chip: Tpu


@dataclass(frozen=True)
class XlaEstimate:
    """What XLA expects of its own part of a program. It has no figure for a Pallas kernel."""

    cycles: int
    """The sum of `estimated_cycles`, over the instructions that have one."""
    other_bytes: int
    """What the remaining instructions, such as copies, read and write."""
    traffic: int
    """What all of the instructions read and write, by `cost_analysis`."""


@dataclass(frozen=True)
class Compilation:
    compiler: str
    """Empty when the program was only lowered. `unavailable` then says why."""
    unavailable: str = ""
    kernels: int = 0
    errors: tuple[Finding, ...] = ()
    estimate: XlaEstimate | None = None
    baseline: XlaEstimate | str = ""
    """XLA's estimate for the job's baseline, or why there is none."""


@dataclass(frozen=True)
class CompileForTpu(Job[Compilation]):
    in_users_python = True

    program: PythonProgram
    chip: Tpu
    baseline: PythonProgram | None = None
    """A program to compile as well, only for XLA's estimate of it."""
