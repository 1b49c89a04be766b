"""Work for a worker, and its results, as plain data.

A job is a frozen dataclass that names its result type: `class Probe(Job[Machine])`. Its fields may be scalars, literals,
`bytes`, `Path`s, tuples, string-keyed dicts, dataclasses and unions of these. A `Path` is written as the user's machine
knows it: the job sees the staged copy, and paths in results, findings and output are mapped back.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

R = TypeVar("R")


class Job(Generic[R]):
    pass


@dataclass(frozen=True)
class Limits:
    """What a job and all of its children may use before they are killed."""

    seconds: float
    memory_mb: int
