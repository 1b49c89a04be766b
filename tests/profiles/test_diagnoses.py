"""Each diagnosis, on figures that call for it and on the nearest that do not."""

import pytest
from pytest import approx

from tests.profiles.kit import diagnoses

IDLE = {"compute_use": 0.2, "memory_use": 0.2}
FULL = {"blocks": 10_000, "multiprocessors": 100, "waves": 20.0}
LIMITS = {"blocks_by_registers": 2, "blocks_by_shared": 8, "registers": 200}
TPU = {"seconds": 100.0, "blocks": 64, "bundles": 1000, "compute_seconds": 90.0, "memory_seconds": 10.0}

CASES = [
    (
        "roofline",
        {"compute_use": 0.1, "memory_use": 0.9},
        "the bound is memory",
        {"memory_use": 0.3, "compute_use": None},
    ),
    (
        "roofline",
        {
            "flops": 8e9,
            "dram_bytes": 1e8,
            "seconds": 1e-3,
            "flops_use": 0.8,
            "peak_flops": 1e13,
            "peak_bandwidth": 1e12,
        },
        "8 TFLOP/s (80% of peak), 80 FLOPs a byte against a ridge of 10",
        {"flops_use": 0.5},
    ),
    ("small-grid", {"blocks": 16, "multiprocessors": 132}, "16 blocks for 132", {"blocks": 128}),
    ("small-grid", {**IDLE, "blocks": 200, "waves": 0.25}, "25% of what the chip can hold", {"compute_use": 0.9}),
    ("tail-wave", {**IDLE, "blocks": 1100, "waves": 1.1}, "1.10 waves of 1,000 blocks", {"waves": 11.1}),
    ("tail-wave", {**IDLE, "blocks": 1100, "waves": 1.1}, "fills 10%", {"memory_use": 0.9}),
    ("occupancy-gap", {**IDLE, **FULL, **LIMITS, "occupancy_limit": 0.25}, "its 200 registers", {"compute_use": 0.8}),
    ("occupancy-gap", {**IDLE, **FULL, "occupancy_limit": 1, "occupancy": 0.5}, "50% where 100%", {"waves": 1.1}),
    ("warp-stall", {"stalls": {"long_scoreboard": 6, "selected": 4}}, "60% of their time", {"issue_use": 0.7}),
    ("warp-stall", {"stalls": {"vmcnt": 30}, "samples": 30}, "for global memory", {"samples": 5}),
    (
        "barrier-wait",
        {"stalls": {"barrier": 3, "other": 7}},
        "30% of their time",
        {"stalls": {"barrier": 1, "other": 9}},
    ),
    ("uncoalesced-access", {"sectors": 800, "ideal_sectors": 100}, "800 sectors where 100", {"ideal_sectors": 640}),
    ("uncoalesced-access", {"sectors": 800, "ideal_sectors": 100, "memory_use": 0.5}, "44%", {"memory_use": 0.02}),
    ("bank-conflict", {"bank_passes": 400, "ideal_bank_passes": 100}, "4-way", {"sectors": 10**5}),
    ("bank-conflict", {"conflict_share": 0.3}, "30% of the time", {"conflict_share": 0.02}),
    ("atomic-contention", {"atomic_use": 0.9}, "busy 90%", {"atomic_use": 0.1}),
    (
        "atomic-contention",
        {"samples": 100, "lines": {5: {"samples": 60, "atomics": 8, "global_requests": 8}}},
        "60% of the samples",
        {"lines": {5: {"samples": 60, "atomics": 8, "global_requests": 16}}},
    ),
    ("divergence", {"seconds": 1, "lanes": 32, "lane_use": 0.25}, "8 of a warp's 32 lanes", {"lane_use": 0.9}),
    ("divergence", {"lanes": 64, "lane_use": 0.5, "threads_per_block": 32}, "a multiple of 64", {"lane_use": None}),
    ("idle-matrix-units", {"matrix_use": 0, "vector_use": 0.7}, "FMA pipe is 70% busy", {"matrix_use": None}),
    ("idle-matrix-units", {**TPU, "matrix_bundles": 200, "matrix_use": 0.2}, "20% of the bundles", {"matrix_use": 0.9}),
    ("register-spill", {"instructions": 100, "local_accesses": 20}, "20% of the instructions", {"local_accesses": 1}),
    ("register-spill", {**TPU, "spill_bundles": 500}, "50% of the load and store", {"memory_seconds": 99.0}),
    ("double-precision", {"fp64_use": 0.85, "compute_use": 0.85}, "at 85%", {"memory_use": 0.95}),
    ("dma-wait", {"wait_seconds": 2e-3, "seconds": 2e-3}, "waits 2 ms", {"wait_seconds": None}),
    (
        "dma-wait",
        {**TPU, "compute_seconds": 20.0, "memory_seconds": 95.0, "dram_bytes": 8 << 20, "least_bytes": 1 << 20},
        "8 MiB are moved for 1 MiB",
        {"least_bytes": 8 << 20},
    ),
    ("step-overhead", {**TPU, "step_seconds": 60.0}, "stepping through 64 blocks", {"step_seconds": 5.0}),
]


@pytest.mark.parametrize(("code", "known", "words", "change"), CASES, ids=[case[0] for case in CASES])
def test_it_speaks_when_the_figures_call_for_it_and_only_then(code, known, words, change):
    (finding,) = (each.finding for each in diagnoses(**known) if each.finding.code == code)
    assert words in finding.message
    assert "Measured by a tool" in finding.message
    assert code not in [each.finding.code for each in diagnoses(**known | change)]


def test_a_kernel_with_no_figures_gets_no_word():
    assert diagnoses() == diagnoses(seconds=1e-3, registers=32) == ()


def test_the_largest_gain_comes_first_on_its_own_line():
    lines = {5: {"sectors": 200, "ideal_sectors": 100}, 6: {"bank_passes": 800, "ideal_bank_passes": 25}}
    found = diagnoses(lines, {"mio_throttle": 1}, sectors=200, bank_passes=800, memory_use=0.8, compute_use=0.1)
    assert [(each.finding.span.line, each.finding.code, each.gain) for each in found] == [
        (6, "bank-conflict", approx(0.62)),
        (1, "warp-stall", approx(0.2)),
        (5, "uncoalesced-access", approx(0.08)),
        (1, "roofline", 0),
    ]
