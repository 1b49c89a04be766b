"""Chips are rows of data. Code asks a chip for a fact, and never branches on its name."""

from typing import Literal

from lanewise.chips.gpus import GPUS, Gpu
from lanewise.chips.tpus import TPUS, Tpu

__all__ = ["CHIPS", "GPUS", "TPUS", "Chip", "Dialect", "Gpu", "Tpu"]

Chip = Gpu | Tpu

# What kernels for a chip are written in.
Dialect = Literal["cuda", "hip", "pallas"]

_ROWS: tuple[Chip, ...] = (*GPUS, *TPUS)
CHIPS = {chip.name: chip for chip in _ROWS}
