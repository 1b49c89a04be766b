import re
from collections.abc import Iterator, Sequence

from analyzers.rules.rule import Rule
from lanewise.chips import Tpu
from lanewise.findings import Finding
from lanewise.kernels import Buffer, Kernel, Refusal
from lanewise.wording import amount

RULE = Rule(
    "sparsecore-scratch-overflow",
    "error",
    "A SparseCore kernel's buffers do not fit its memory",
    """
    Each vector subcore has 256 KiB of VMEM on v6e, and 512 KiB on v5p and 7x. `VMEM_SHARED` is taken from the same
    memory, a sixteenth from each subcore. A pipeline holds each block twice. Work on fewer rows at a time.
    """,
)

_FIGURES = re.compile(r"bound \((\d+) words\) exceeds .* bound \((\d+) words\) in memory space (\w+)")


def explain(refusal: Refusal, kernels: Sequence[Kernel], chip: Tpu) -> Iterator[Finding]:
    found, facts = _FIGURES.search(refusal.text), chip.sparse_core
    candidates = [kernel for kernel in kernels if kernel.core != "tensor"]
    if not (found and facts and candidates):
        return
    is_smem = found[3].startswith("smem")

    def share(buffer: Buffer) -> int:
        """Of one subcore's memory."""
        if buffer.space not in (("smem",) if is_smem else ("vmem", "shared")):
            return 0
        return buffer.bytes // facts.subcores if buffer.space == "shared" else buffer.bytes

    kernel = max(candidates, key=lambda kernel: sum(map(share, kernel.buffers)))
    held = sorted(filter(share, kernel.buffers), key=share, reverse=True)
    # For the shared memory, the compiler counts that of all the subcores together.
    needed, limit = (4 * (int(found[n]) + 1) // (facts.subcores if found[3] == "spmem" else 1) for n in (1, 2))
    needed = max(needed, sum(share(buffer) for buffer in held if buffer.copies))
    shares = ", ".join(f"{buffer.label} {amount(share(buffer))}" for buffer in held[:6])
    message = (
        f"This kernel needs {amount(needed)} of {'SMEM' if is_smem else 'VMEM'} on each subcore, and {chip.name} has "
        f"{amount(limit)}: {shares}. Make its buffers at least {max(2, -(-needed // limit))} times smaller."
    )
    yield RULE.finding(kernel.span, message, origin="compiler")
