"""GPUs.

NVIDIA's limits are those of `cuda/__device/arch_traits.h` in CCCL. AMD's are from ROCm's "AMD GPU specifications",
and their shared memory is what clang allows a block.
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
    banks: int = 32
    """Of shared memory, each four bytes wide."""
    sector_bytes: int = 32
    """The unit in which a request to global memory is served."""
    has_textures: bool = True

    @property
    def capability(self) -> int:
        """Ten times the major version that the runtime reports, plus the minor: 90 for sm_90, and 94 for gfx942."""
        return int(self.arch.removeprefix("sm_") if self.dialect == "cuda" else self.arch.removeprefix("gfx")[:-1])

    @property
    def shared_memory_unasked(self) -> int:
        """What a block may have with no opt-in."""
        return 48 * KIB if self.dialect == "cuda" else self.shared_memory_per_block


GPUS = (
    Gpu("a100", "cuda", "sm_80", lanes=32, shared_memory_per_block=163 * KIB),
    Gpu("h100", "cuda", "sm_90", lanes=32, shared_memory_per_block=227 * KIB),
    Gpu("b200", "cuda", "sm_100", lanes=32, shared_memory_per_block=227 * KIB),
    Gpu("b300", "cuda", "sm_103", lanes=32, shared_memory_per_block=227 * KIB),
    Gpu("mi250", "hip", "gfx90a", lanes=64, shared_memory_per_block=64 * KIB, sector_bytes=64),
    Gpu("mi300x", "hip", "gfx942", lanes=64, shared_memory_per_block=64 * KIB, sector_bytes=128, has_textures=False),
    Gpu(
        "mi355x",
        "hip",
        "gfx950",
        lanes=64,
        shared_memory_per_block=160 * KIB,
        banks=64,
        sector_bytes=128,
        has_textures=False,
    ),
    Gpu("rx7900", "hip", "gfx1100", lanes=32, shared_memory_per_block=64 * KIB, sector_bytes=128),
)
