"""What a difference means when the original's own run was not well defined."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from analyzers.recordings.comparison import Comparison, Setting
from analyzers.recordings.outputs import Outputs, Tolerance
from analyzers.recordings.pairs import Pair, Place
from analyzers.recordings.verdict import verdict
from lanewise.findings import Finding
from lanewise.jobs.emulation import Buffer, Emulation, Instance, KernelFinding, Launch, Plan, Recording
from lanewise.spans import Span

LINE = Span(Path("k.cu"), 3)
KERNEL = Instance("k", "k(char*)", LINE)
BLOCKS = 100


def run(value=1, blocks_run=BLOCKS, faults=(), copies=1, is_threaded=False):
    out = Buffer("out", "parameter 0", "u8", 1, value, 0, is_trivial=False, is_blank=False)
    launch = Launch(KERNEL, 0, (BLOCKS, 1, 1), (32, 1, 1), blocks_run, (out,), "", has_read=True)
    copied = (replace(out, role="", digest_before=None),) * copies
    recording = Recording((launch,), (), copied, (), {value: bytes([value])}, Plan(), is_threaded)
    found = tuple(KernelFinding(kernel, Finding(LINE, code, "error", "emulator", "")) for kernel, code in faults)
    return Emulation(0, found, (KERNEL,), (), "", recording, b"")


def status(original, candidate):
    comparison = Comparison(original, candidate, Setting(LINE, 1, None, Tolerance(None, None)))
    return verdict(comparison, (), "h100").status


RACE, OVERRUN = ("k", "global-memory-race"), ("k", "out-of-bounds")


@pytest.mark.parametrize(
    ("original", "candidate", "expected"),
    [
        (run(1, 5, [RACE]), run(2, 5, [RACE]), "unverified"),
        (run(1, 5), run(2, 5), "failed"),
        (run(1, BLOCKS, [RACE]), run(2, BLOCKS, [RACE]), "failed"),
        (run(1, 5, [OVERRUN]), run(1, 5, [OVERRUN, OVERRUN]), "unverified"),
        (run(1, 5, [OVERRUN]), run(1, 5, [OVERRUN, ("other", "out-of-bounds")]), "failed"),
        (run(1, BLOCKS, [OVERRUN]), run(1, BLOCKS, [OVERRUN, OVERRUN]), "failed"),
        (run(copies=3, is_threaded=True), run(copies=2, is_threaded=True), "unverified"),
        (run(copies=3, is_threaded=True), run(copies=0, is_threaded=True), "failed"),
        (run(copies=3), run(copies=2), "failed"),
    ],
)
def test_only_what_the_original_cannot_excuse_fails(original, candidate, expected):
    assert status(original, candidate) == expected


def recorded(*contents, kernel="k"):
    """One launch for each change to a buffer of floats, which is then copied back."""
    data = {hash(each.tobytes()): each.tobytes() for each in map(np.float32, contents)}
    digests, instance = list(data), replace(KERNEL, name=kernel, signature=kernel)
    buffers = [
        Buffer("out", "parameter 0", "f32", len(data[after]), after, before, is_trivial=False, is_blank=False)
        for before, after in pairwise(digests)
    ]
    launches = tuple(Launch(instance, at, (1,), (32,), 1, (each,), "", True) for at, each in enumerate(buffers))
    copy = replace(buffers[-1], role="", digest_before=None)
    return Emulation(0, (), (instance,), (), "", Recording(launches, (), (copy,), (), data, Plan(), False), b"")


FILLER = np.linspace(1, 2, 100)
SMALL = np.linspace(1e-7, 2e-7, 10)


@pytest.mark.parametrize("kernel", ["k", "fused"])
@pytest.mark.parametrize(("factor", "is_wrong"), [(0, True), (0.5, True), (1 + 1e-6, False)])
def test_small_results_are_judged_by_their_own_size_and_not_the_fillers(kernel, factor, is_wrong):
    original = recorded(FILLER, [*SMALL, *FILLER[10:]])
    candidate = recorded(FILLER, [*SMALL * factor, *FILLER[10:]], kernel=kernel)
    assert (status(original, candidate) == "failed") == is_wrong


def test_nothing_passes_as_close_until_the_filler_is_known():
    original, candidate = (recorded(FILLER, [*values, *FILLER[10:]]) for values in (SMALL, SMALL * 0))
    for each in (original, candidate):
        del each.recording.contents[each.recording.launches[0].buffers[0].digest_before]
    assert Comparison(original, candidate, Setting(LINE, 1, None, Tolerance())).judged("unread")


@pytest.mark.parametrize(("error", "result"), [(5e-4, "close"), (0.05, "undecided"), (5, "wrong")])
def test_the_originals_own_error_widens_the_tolerance_only_so_far(error, result):
    runs = [recorded(FILLER * 0, FILLER + each).recording for each in (0, error, 0.1)]
    expected, actual, shaken = (each.copies[0] for each in runs)
    outputs, place = Outputs(Tolerance(), is_fresh=False), Place("", 1)
    outputs.contents = {digest: data for each in runs for digest, data in each.contents.items()}
    outputs.shaken = {place: shaken}
    assert outputs.judge(Pair(place, expected, actual)).result == result
