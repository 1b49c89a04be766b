"""What every estimate of a TPU kernel's time assumes. No device was measured for any constant here."""

from lanewise.chips.tpus import Tpu

STEP_SECONDS = 0.35e-6
"""Starting and awaiting one step's copies."""
_UNHIDDEN = 0.1
"""Of two activities that overlap, the share of the shorter that still shows."""
_HBM_EFFICIENCY = 0.8
"""What XLA's estimates assume of a large plain copy."""


def hbm_seconds(moved: float, chip: Tpu) -> float:
    """With all of a device's cores at work."""
    return moved / (chip.hbm_bytes_per_second * chip.cores * _HBM_EFFICIENCY)


def overlapped(first: float, second: float) -> float:
    return max(first, second) + _UNHIDDEN * min(first, second)
