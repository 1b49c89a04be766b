"""What a difference means when the original's own run was not well defined."""

from dataclasses import replace
from pathlib import Path

import pytest

from analyzers.recordings.comparison import Comparison, Setting
from analyzers.recordings.outputs import Tolerance
from analyzers.recordings.verdict import verdict
from lanewise.findings import Finding
from lanewise.jobs.emulation import Buffer, Emulation, KernelFinding, Launch, Plan, Recording
from lanewise.spans import Span

LINE = Span(Path("k.cu"), 3)
BLOCKS = 100


def run(value=1, blocks_run=BLOCKS, faults=(), copies=1, is_threaded=False):
    out = Buffer("out", "parameter 0", "u8", 1, value, 0, is_trivial=False, is_blank=False)
    launch = Launch("k", 0, (BLOCKS, 1, 1), (32, 1, 1), blocks_run, (out,), "", has_read=True)
    copied = (replace(out, role="", digest_before=None),) * copies
    recording = Recording((launch,), (), copied, (), {value: bytes([value])}, Plan(), is_threaded)
    found = tuple(KernelFinding(kernel, Finding(LINE, code, "error", "emulator", "")) for kernel, code in faults)
    return Emulation(0, found, {"k": LINE}, (), "", recording, b"")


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
