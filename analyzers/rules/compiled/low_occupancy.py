"""`low-occupancy`: few of a kernel's warps fit on a multiprocessor."""

from collections.abc import Iterator

from analyzers.builds.occupancy import occupancy
from analyzers.rules.rule import Rule
from lanewise.findings import Finding
from lanewise.resources import CompiledKernel

RULE = Rule(
    "low-occupancy",
    "info",
    "Fewer than half of a multiprocessor's warps can be resident",
    """
    A GPU hides latency by switching among resident warps. How many fit depends on the kernel's registers, its shared
    memory and its block. The message names the limit, and how far it must fall for one more block to fit.

    Low occupancy is no fault in a kernel that keeps many independent operations in flight, as a tiled product does, so
    this is `info`. It is an error when not even one block fits in the registers, since that launch fails.

    Where no launch gives the block, the kernel's `__launch_bounds__` or else 256 threads is assumed.
    """,
)


def check(kernel: CompiledKernel) -> Iterator[Finding]:
    chip, fit, registers = kernel.chip, kernel.occupancy, kernel.resources.registers
    shared = kernel.resources.shared_bytes + kernel.dynamic_shared_bytes
    if fit.limit == "registers":
        enough = (
            each for each in range(registers, 0, -1) if occupancy(chip, kernel.threads, each, 0).blocks > fit.blocks
        )
        cause, remedy = f"its {registers} registers", f"{next(enough, 1)} registers or fewer"
    elif fit.limit == "shared memory" and fit.blocks:
        unit = chip.multiprocessor
        room = unit.shared_memory // (fit.blocks + 1) // unit.shared_granule * unit.shared_granule - unit.shared_reserve
        cause, remedy = f"its {shared:,} bytes of shared memory", f"{room:,} bytes or fewer"
    else:
        return  # Those are `block-size` and `shared-memory-limit`.
    block = f"{kernel.threads} threads" + ("" if kernel.threads_are_known else " (assumed)")
    if not fit.blocks and kernel.threads_are_known:
        message = (
            f"A launch of `{kernel.title}` with {block} fails on {chip.name}, since a block does not fit with {cause}. "
            f"Launch smaller blocks, or add `__launch_bounds__({kernel.threads})` to hold it to {remedy}."
        )
        yield RULE.finding(kernel.span, message, origin="compiler", severity="error")
    elif 0 < fit.fraction < 0.5:
        message = (
            f"`{kernel.title}` reaches {fit.fraction:.0%} occupancy on {chip.name} with blocks of {block}: {fit.warps} "
            f"of {fit.most_warps} {chip.warp_name}s, limited by {cause}. One more block would fit with {remedy}."
        )
        yield RULE.finding(kernel.span, message, origin="compiler")
