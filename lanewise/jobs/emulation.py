"""Running CUDA and HIP programs in the emulator, and what a run shows."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from math import prod
from typing import Literal

from lanewise.chips import Gpu
from lanewise.findings import Finding
from lanewise.inputs import Distribution, Mutation
from lanewise.jobs import Job
from lanewise.jobs.native_builds import NativeCompilation
from lanewise.programs import NativeProgram
from lanewise.sources import Source
from lanewise.spans import Span

Element = Literal["opaque", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64", "bool"]
PAGE_BYTES = 4096
RACES = frozenset({"shared-memory-race", "global-memory-race"})


@dataclass(frozen=True)
class LaunchBudget:
    """What a run left out to keep to its time. A run that is compared with it must leave out the same."""

    samples: tuple[tuple[int, ...], ...] = ()
    """For each launch or trial that ran in part: its key, how many first blocks, and one in how many of the rest."""
    stop_at_launch: int = 0
    trial_counts: tuple[tuple[int, int], ...] = ()
    """For each launch that was tried: its ordinal, and how many of the trials there was time for."""


@dataclass(frozen=True)
class Alteration:
    """How a whole run, or one more run of a launch, differs from what the program asks for."""

    values: Distribution | None = None
    kernel: str = ""
    """For a trial, whose launches it is of."""
    scalars: dict[str, float] = field(default_factory=dict)
    """For a trial, other arguments by their parameters' names."""
    mutant: tuple[int, Mutation | None] | None = None
    """A probe of an instrumented program, and what it does to its value. A trial with one runs only a few blocks."""


@dataclass(frozen=True)
class Capture:
    seed: int
    seconds: float
    """The budget within which a run with no plan makes its own."""
    plan: LaunchBudget | None = None
    keep_bytes: int = 64 << 20
    wanted: tuple[int, ...] = ()
    """The digests of the only contents to keep. Without any, the first small ones are kept."""
    schedule: int = 0
    """Any other than 0 shows how far results are defined: blocks and threads take other turns and round upward, fresh
    values move by an ulp, and the clocks race."""
    whole: Alteration = Alteration()
    """Its values replace what the host gives its kernels."""
    trials: tuple[Alteration, ...] = ()
    """A kernel's first distinct launches run again with each of these, in a copy of the process."""
    call: str = ""
    """For a harness: which of its calls to make, and on what numbers."""
    is_sparse: bool = False
    """Large buffers are mapped lazily, and only a few blocks of each launch run."""
    keeps_inputs: bool = False
    """Whether all of a harness's buffers is recorded, and not only the pages that change."""


@dataclass(frozen=True)
class RecordedBuffer:
    """As a launch left it, or as it was copied back."""

    name: str
    role: str
    """How its launch reached it, in words that do not depend on the parameters' names."""
    element: Element
    size: int
    digest: int
    digest_before: int | None
    is_trivial: bool
    """Whether it was seen to hold only bytes of zero and of poison."""
    is_blank: bool
    """Whether nothing has ever written to it, so that it holds only poison."""
    was_blank: bool = False
    """Whether that was so before the launch."""
    fields: str = ""
    """Where an opaque buffer was seen to take floats: `f` or `.` for each two bytes, in a pattern that repeats."""
    field_element: Element = "opaque"
    serial: int = 0
    """Which of the run's allocations it is."""
    was_read: bool = False
    copied_at: Span | None = None
    """For a copy back, the line that asked for it."""

    @property
    def has_changed(self) -> bool:
        return self.digest != self.digest_before


@dataclass(frozen=True)
class Argument:
    """A buffer that a harness made for a call."""

    buffer: RecordedBuffer
    pages: tuple[int, ...]
    """Those that the call changed. The last of a buffer is filled up with zeros."""
    before: bytes
    after: bytes
    head: bytes
    """How it began before the call."""


@dataclass(frozen=True, order=True)
class Instance:
    """One kernel as it is compiled. Overloads, namespaces and templates give several the same name."""

    name: str
    signature: str
    """As in `ops::scale<float>(float*, int)`. It is only the name for a template that has no instance."""
    span: Span
    """Where it is defined."""

    def is_named(self, entry: str | None) -> bool:
        """By as much of its signature as is given, from its plain name outward."""
        if entry is None:
            return True
        wanted, own = ("".join(each.split()) for each in (entry, self.signature))
        return bool(re.match(rf"(\w+::)*{re.escape(wanted.removeprefix('::'))}(?![\w:])", own))

    @property
    def template_arguments(self) -> tuple[str, ...]:
        arguments, depth = [""], 0
        for character in self.signature.partition(f"{self.name}<")[2]:
            depth += (character in "<(") - (character in ">)")
            if depth < 0:
                return tuple(map(str.strip, arguments))
            if character == "," and not depth:
                arguments.append("")
            else:
                arguments[-1] += character
        return ()


@dataclass(frozen=True)
class KernelSource:
    name: str
    span: Span
    """The whole definition."""
    parameters: tuple[tuple[str, str], ...]
    """The name and the type of each."""


@dataclass(frozen=True)
class SourceOutline:
    """What a compiler's output no longer says."""

    kernels: tuple[KernelSource, ...] = ()
    plain_branches: tuple[Span, ...] = ()
    """The lines that test a branch with no `return` in it. Compiled, skipping to the end and returning are alike."""

    def with_templates(self, compiled: Collection[Instance]) -> tuple[Instance, ...]:
        """A definition stands for itself if no instance of it was compiled."""
        bare = (
            Instance(source.name, source.name, Span(source.span.path, source.span.line))
            for source in self.kernels
            if not any(each.name == source.name and source.span.holds_line_of(each.span) for each in compiled)
        )
        return tuple(dict.fromkeys((*compiled, *bare)))


@dataclass(frozen=True)
class RecordedLaunch:
    instance: Instance
    ordinal: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    blocks_run: int
    buffers: tuple[RecordedBuffer, ...]
    printed: str
    """What its threads printed, sorted."""
    has_read: bool
    integers: dict[str, int] = field(default_factory=dict)
    """The arguments that are integers, by name."""

    @property
    def kernel(self) -> str:
        return self.instance.name

    @property
    def is_whole(self) -> bool:
        return self.blocks_run == prod(self.grid)


@dataclass(frozen=True)
class KernelFinding:
    kernel: str
    """Empty for host code."""
    finding: Finding


@dataclass(frozen=True)
class LaunchTrial:
    """One launch, run again apart from the program."""

    kernel: str
    ordinal: int
    number: int
    """Which of the capture's `trials` it is."""
    launch: RecordedLaunch | None
    """None if it faulted or ran out of time."""
    findings: tuple[KernelFinding, ...]
    replaced: tuple[int, ...] = ()
    """The bits of the arguments that it gave other values."""
    probes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Recording:
    launches: tuple[RecordedLaunch, ...]
    trials: tuple[LaunchTrial, ...]
    copies: tuple[RecordedBuffer, ...]
    freshened: tuple[int, ...]
    """The digest of each input that was given fresh values."""
    contents: dict[int, bytes]
    """By digest."""
    plan: LaunchBudget
    is_threaded: bool
    """Whether several host threads gave the device work. Launches and copies are then in the order of digests."""
    uses_libraries: bool = False
    """Whether a library did work on the device, as Thrust or cuBLAS does. That is in none of the launches."""
    arguments: tuple[Argument, ...] = ()
    files: dict[str, bytes] = field(default_factory=dict)
    """What it wrote, by the names that it opened. None of the user's files is touched."""
    probes: tuple[int, ...] = ()
    """Those of an instrumented program that it reached, outside of trials."""


@dataclass(frozen=True)
class LineCount:
    """A line's warp-wide requests of one kind. A transaction is a sector, a pass over shared memory's banks, or for
    atomics a turn at one address."""

    span: Span
    kernel: str
    space: Literal["global", "shared"]
    is_write: bool
    is_atomic: bool
    requests: int
    active_lanes: int
    transactions: int
    ideal_transactions: int
    """What the same bytes would need if they were laid out as well as they could be."""


@dataclass(frozen=True)
class LaunchWork:
    """Of the blocks that were counted. `lanewise.metrics` says what each is."""

    issue_slots: int = 0
    flops: int = 0
    memory_waits: int = 0
    cache_requests: int = 0
    cache_passes: int = 0
    block_sectors: int = 0


@dataclass(frozen=True)
class CountedLaunch:
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    is_whole: bool
    """False where most of its blocks were left out to save time."""
    blocks_counted: int
    """Zero where earlier launches like it stand for it."""
    counts: tuple[LineCount, ...]
    work: LaunchWork = LaunchWork()


@dataclass(frozen=True)
class Emulation:
    status: int
    findings: tuple[KernelFinding, ...]
    kernels: tuple[Instance, ...]
    """All that the program defines."""
    counts: tuple[LineCount, ...]
    output: str
    """Only of a captured run. Any other's streams to the user."""
    recording: Recording | None
    counted: tuple[CountedLaunch, ...] = ()
    """`counts`, launch by launch."""
    has_timed_out: bool = False
    """Only a run that counts, or one of a series, gives a result then."""
    seconds: float = 0
    lacking: str = ""
    """In a series: why the emulator could not see it through."""
    compiled_probes: tuple[int, ...] = ()


@dataclass(frozen=True)
class ExampleCall:
    """Of one of a PyTorch extension's functions."""

    function: str
    """Its name in the module, or for an operator `namespace::name`."""
    arguments: bytes
    shown: str
    """As in `totals(f32[8, 300])`."""
    origin: str
    """The name of the file that made it, `--inputs`, or empty for a guess."""


@dataclass(frozen=True)
class Emulate(Job[Emulation | NativeCompilation]):
    """Builds and runs a program. The answer is the vendor's compilation if that failed."""

    emulates = True

    program: NativeProgram
    chip: Gpu
    args: tuple[str, ...]
    seconds: float
    """For the run, after the build."""
    watch_seconds: float = 1
    """How long every block of a launch is watched for faults. After that, only some are."""
    counting: bool = False
    capture: Capture | None = None
    marker: Source | None = None
    """An empty file in the folder where a captured run starts. Staging it brings the data that lies beside it."""
    outline: SourceOutline = SourceOutline()
    calls: tuple[ExampleCall, ...] = ()
    """For an extension, which has no `main`. A capture's `call` is the position of one."""


@dataclass(frozen=True)
class EmulateEach(Job[tuple[Emulation, ...] | NativeCompilation]):
    """Builds a program once, and runs it for each capture, for up to four times that one's budget.

    After a few have timed out, the rest are not run.
    """

    emulates = True

    each: Emulate
    captures: tuple[Capture, ...]
