"""GPUs.

NVIDIA's limits are those of `cuda/__device/arch_traits.h` in CCCL. AMD's are from ROCm's "AMD GPU specifications".
"""

from dataclasses import dataclass
from typing import Literal

KIB = 1024


@dataclass(frozen=True)
class Gpu:
    name: str
    dialect: Literal["cuda", "hip"]
    arch: str
    """What the compiler calls it."""
    lanes: int
    """Threads in a warp or wavefront."""
    shared_memory_per_block: int
    """In bytes, with any opt-in."""


GPUS = (
    Gpu("a100", "cuda", "sm_80", lanes=32, shared_memory_per_block=163 * KIB),
    Gpu("h100", "cuda", "sm_90", lanes=32, shared_memory_per_block=227 * KIB),
    Gpu("b200", "cuda", "sm_100", lanes=32, shared_memory_per_block=227 * KIB),
    Gpu("b300", "cuda", "sm_103", lanes=32, shared_memory_per_block=227 * KIB),
    Gpu("mi250", "hip", "gfx90a", lanes=64, shared_memory_per_block=64 * KIB),
    Gpu("mi300x", "hip", "gfx942", lanes=64, shared_memory_per_block=64 * KIB),
    Gpu("mi355x", "hip", "gfx950", lanes=64, shared_memory_per_block=160 * KIB),
    Gpu("rx7900", "hip", "gfx1100", lanes=32, shared_memory_per_block=64 * KIB),
)
