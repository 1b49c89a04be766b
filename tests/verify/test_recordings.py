"""What a difference means when the original's own run was not well defined."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from analyzers.equivalence.comparison import Comparison
from analyzers.equivalence.recordings import RunPair, Terms
from analyzers.equivalence.tolerance import Tolerance
from lanewise.chips import CHIPS
from lanewise.findings import Finding
from lanewise.inputs import Variation
from lanewise.jobs.emulation import (
    Emulation,
    Instance,
    KernelFinding,
    LaunchBudget,
    RecordedBuffer,
    RecordedLaunch,
    Recording,
)
from lanewise.spans import Span

LINE = Span(Path("k.cu"), 3)
KERNEL = Instance("k", "k(char*)", LINE)
BLOCKS = 100


def run(value=1, blocks_run=BLOCKS, faults=(), copies=1, is_threaded=False, prints=""):
    out = RecordedBuffer("out", "parameter 0", "u8", 1, value, 0, is_trivial=False, is_blank=False)
    launch = RecordedLaunch(KERNEL, 0, (BLOCKS, 1, 1), (32, 1, 1), blocks_run, (out,), "", has_read=True)
    copied = tuple(replace(out, role="", digest_before=None) for _ in range(copies))
    recording = Recording((launch,), (), copied, (), {value: bytes([value])}, LaunchBudget(), is_threaded)
    found = tuple(KernelFinding(kernel, Finding(LINE, code, "error", "emulator", "")) for kernel, code in faults)
    return Emulation(0, found, (KERNEL,), (), prints, recording)


def paired(original, candidate, shaken=None):
    return RunPair(original, candidate, Terms(None, Tolerance(), (CHIPS["h100"],) * 2), shaken=shaken)


def status(*runs):
    comparison, observation = Comparison(Tolerance()), paired(*runs).whole(Variation())
    found = comparison.difference(observation) or next(comparison.beyond_caps([observation]), None)
    return "failed" if found and not found.excuse else "undecided" if found or observation.doubt else "agreed"


RACE, OVERRUN = ("k", "global-memory-race"), ("k", "out-of-bounds")


@pytest.mark.parametrize(
    ("original", "candidate", "expected"),
    [
        (run(1, 5, [RACE]), run(2, 5, [RACE]), "undecided"),
        (run(1, 5), run(2, 5), "failed"),
        (run(1, BLOCKS, [RACE]), run(2, BLOCKS, [RACE]), "failed"),
        (run(1, 5, [OVERRUN]), run(1, 5, [OVERRUN, OVERRUN]), "agreed"),
        (run(1, 5, [OVERRUN]), run(1, 5, [OVERRUN, ("other", "out-of-bounds")]), "failed"),
        (run(1, BLOCKS, [OVERRUN]), run(1, BLOCKS, [OVERRUN, OVERRUN]), "failed"),
        (run(copies=3, is_threaded=True), run(copies=2, is_threaded=True), "undecided"),
        (run(copies=3, is_threaded=True), run(copies=0, is_threaded=True), "failed"),
        (run(copies=3), run(copies=2), "failed"),
    ],
)
def test_only_what_the_original_cannot_excuse_fails(original, candidate, expected):
    assert status(original, candidate) == expected


@pytest.mark.parametrize(
    ("how", "prints", "expected"),
    [
        ({}, "sum 6\nmean 2", "agreed"),
        ({}, "sum 7\nmean 2", "failed"),
        ({}, "mean 2\nsum 6", "failed"),
        ({"is_threaded": True}, "mean 2\nsum 6", "agreed"),
        ({"is_threaded": True}, "sum 7\nmean 2", "undecided"),
        ({"blocks_run": 5}, "sum 6\nmean 2", "agreed"),
        ({"blocks_run": 5}, "sum 7\nmean 2", "undecided"),
    ],
)
def test_what_is_printed_counts_with_host_threads_and_sampled_launches_too(how, prints, expected):
    original = run(prints="sum 6\nmean 2", **how)
    assert status(original, run(prints=prints, **how), [original]) == expected


def recorded(*contents, kernel="k"):
    """One launch for each change to a buffer of floats, which is then copied back."""
    data = {hash(each.tobytes()): each.tobytes() for each in map(np.float32, contents)}
    digests, instance = list(data), replace(KERNEL, name=kernel, signature=kernel)
    buffers = [
        RecordedBuffer("out", "parameter 0", "f32", len(data[after]), after, before, is_trivial=False, is_blank=False)
        for before, after in pairwise(digests)
    ]
    launches = tuple(RecordedLaunch(instance, at, (1,), (32,), 1, (each,), "", True) for at, each in enumerate(buffers))
    copy = replace(buffers[-1], role="", digest_before=None)
    return Emulation(0, (), (instance,), (), "", Recording(launches, (), (copy,), (), data, LaunchBudget(), False))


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
    pair = paired(original, candidate)
    assert pair.whole(Variation()).doubt and pair.lacking


@pytest.mark.parametrize(("error", "result"), [(5e-4, "agreed"), (0.05, "undecided"), (5, "failed")])
def test_the_originals_own_error_widens_the_tolerance_only_so_far(error, result):
    original, candidate, shaken = (recorded(FILLER * 0, FILLER + each) for each in (0, error, 0.1))
    assert status(original, candidate, [shaken]) == result
