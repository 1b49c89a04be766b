"""How many blocks of a kernel fit on one multiprocessor, and what stops the next."""

from lanewise.chips import Gpu
from lanewise.resources import Limit, Occupancy
from lanewise.sizes import round_up


def occupancy(chip: Gpu, threads: int, registers: int, shared_bytes: int) -> Occupancy:
    """`shared_bytes` is static and dynamic together. No block fits of a launch that would fail."""
    unit, warps = chip.multiprocessor, -(-threads // chip.lanes)
    shared = round_up(shared_bytes + unit.shared_reserve, unit.shared_granule)
    limits: dict[Limit, int] = {
        "block size": min(unit.warps // warps, unit.blocks),
        "registers": unit.registers // round_up(max(registers, 1), unit.register_granule) * unit.simds // warps,
        "shared memory": unit.shared_memory // max(shared, 1) if shared_bytes <= chip.shared_memory_per_block else 0,
    }
    limit = min(limits, key=lambda each: limits[each])
    blocks = limits[limit]
    return Occupancy(blocks * warps, unit.warps, blocks, limit if blocks * warps < unit.warps else None)
