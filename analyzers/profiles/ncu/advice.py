"""Figures that the details page gives only inside the sentences of its advice."""

import re

_SENTENCES = {
    r"total of (\d+) excessive sectors \(\d+% of the total (\d+) sectors": (
        "derived__memory_l2_theoretical_sectors_global_excessive",
        "memory_l2_theoretical_sectors_global",
    ),
    r"total of (\d+) excessive wavefronts \(\d+% of the total (\d+) wavefronts": (
        "derived__memory_l1_wavefronts_shared_excessive",
        "memory_l1_wavefronts_shared",
    ),
    r"less than the GPU's (\d+) multiprocessors": ("launch__sm_count",),
    r"(\d+)% of this device's (?i:fp32) peak performance and (?:close to )?(\d+)% of its (?i:fp64)": (
        "fp32_of_peak",
        "fp64_of_peak",
    ),
    **{
        rf"{pipe} is the highest-utilized pipeline \(([\d.]+)%\)": (
            f"sm__pipe_{pipe.lower()}_cycles_active.avg.pct_of_peak_sustained_active",
        )
        for pipe in ("FP64", "FMA", "Tensor")
    },
}
_STALL = re.compile(r"spends (\d+\.?\d*) cycles being stalled (.{0,120})")
_REASONS = {
    "dependency on a L1TEX": "long_scoreboard",
    "dependency on a MIO": "short_scoreboard",
    "CTA barrier": "barrier",
    "memory barrier": "membar",
    "queue for local and global": "lg_throttle",
    "queue for texture": "tex_throttle",
    "(memory input/output) instruction queue": "mio_throttle",
    "execution pipe": "math_pipe_throttle",
    "fixed latency": "wait",
    "after EXIT": "drain",
    "branch target": "branch_resolving",
    "constant cache": "imc_miss",
    "fetch an instruction": "no_instruction",
    "sleep state": "sleeping",
    "select the warp": "not_selected",
}


def metrics_in(advice: str) -> dict[str, float]:
    text = " ".join(advice.split())
    metrics: dict[str, float] = {}
    for pattern, names in _SENTENCES.items():
        if found := re.search(pattern, text):
            metrics.update(zip(names, map(float, found.groups()), strict=True))
    for cycles, words in _STALL.findall(text):
        if reason := next((reason for phrase, reason in _REASONS.items() if phrase in words), None):
            metrics[f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"] = float(cycles)
    return metrics
