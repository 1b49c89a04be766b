"""The jobs that compare Python: choose sizes for the candidate, run the original, run the candidate."""

from dataclasses import dataclass

from lanewise.chips import Tpu
from lanewise.findings import Finding
from lanewise.jobs import Job
from lanewise.programs import PythonProgram

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Array:
    dtype: str
    shape: Shape
    data: bytes


@dataclass(frozen=True)
class Plan:
    example: tuple[Shape, ...]
    """The shape of each input in the example."""
    variants: tuple[dict[int, int], ...]
    """Each says what the example's sizes become. The first is the main one, and is empty unless they had to shrink."""
    kernels: tuple[str, ...]
    """The Pallas kernels that the candidate launches at the example's sizes."""
    refusals: tuple[str, ...]
    """Why sizes that do not divide into blocks were left untried."""
    is_heavy: bool
    """Whether even the main variant is too slow for the full set of trials."""


@dataclass(frozen=True)
class PlanSizes(Job[Plan]):
    in_users_python = True

    candidate: PythonProgram
    chip: Tpu
    small_blocks: dict[str, int]
    """Values for constants of the candidate's module, in every variant but the main one."""
    written_sizes: tuple[int, ...]
    """The numbers in its source. It may count on a size that is among them, so that size is not made awkward."""
    original: PythonProgram | None = None


@dataclass(frozen=True)
class Trial:
    label: str
    inputs: tuple[Array, ...]
    cotangents: tuple[Array, ...] | None
    """One for each floating-point output, when gradients are to be compared."""
    is_strict: bool
    """Whether to use the slow interpreter, which also finds overruns and races."""
    is_main: bool
    """Whether its sizes are the main variant's."""
    is_extreme: bool = False
    """Whether its values are so far apart that a few roundings may decide a result."""


@dataclass(frozen=True)
class Results:
    structure: str
    """How the outputs are nested."""
    outputs: tuple[Array, ...]
    gradients: tuple[Array, ...]
    """One for each floating-point input, and then a sample for each of a model's weights."""
    warnings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Expected:
    trial: Trial
    results: Results
    own_errors: tuple[Array, ...]
    """For each output and then each gradient, how far the original is from itself in higher precision."""


@dataclass(frozen=True)
class Baseline:
    trials: tuple[Expected, ...]
    precision: str
    """The narrowest floating-point type that the original computes in; empty if it computes in none."""
    notes: tuple[str, ...]
    weights: tuple[str, ...] = ()
    """The names of a model's weights, whose gradients follow those of the inputs."""


@dataclass(frozen=True)
class RunOriginal(Job[Baseline]):
    in_users_python = True

    original: PythonProgram
    chip: Tpu
    plan: Plan
    seed: int
    gradients: bool


@dataclass(frozen=True)
class ShakeOriginal(Job[Expected]):
    """Measures the original's own error in one trial again, from many more runs."""

    in_users_python = True

    original: PythonProgram
    chip: Tpu
    expected: Expected
    seed: int


@dataclass(frozen=True)
class WeighKernels(Job[tuple[float, float]]):
    """The arithmetic that a function's results depend on: that inside its kernels, and that outside them."""

    in_users_python = True

    program: PythonProgram
    chip: Tpu


@dataclass(frozen=True)
class RunCandidate(Job[tuple[Results, ...]]):
    in_users_python = True

    candidate: PythonProgram
    chip: Tpu
    trials: tuple[Trial, ...]
    seed: int
    small_blocks: dict[str, int]
