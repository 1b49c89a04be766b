import re
from collections.abc import Iterator, Sequence

from analyzers.pallas.operations import indirect_ends
from analyzers.rules.rule import Rule
from lanewise.chips import Tpu
from lanewise.findings import Finding
from lanewise.kernels import Kernel, Refusal
from lanewise.sizes import round_up

RULE = Rule(
    "sparsecore-row-alignment",
    "error",
    "The rows of a gather or scatter are not whole tiles",
    """
    Arrays in HBM have the TensorCore's tiles, 128 elements wide, and an indirect copy moves whole tiles. Pad the rows
    to a multiple of 128. Or pass `pltpu.CompilerParams(use_tc_tiling_on_sc=False)`, which allows narrow rows but has
    XLA change the table's layout first.
    """,
)


def explain(refusal: Refusal, kernels: Sequence[Kernel], chip: Tpu) -> Iterator[Finding]:
    if found := re.search(r"expected slice size \((\d+)\) to be aligned with .* tiling \((\d+)\)", refusal.text):
        tile = int(found[2])
        for each, end, buffer in indirect_ends(refusal, kernels):
            if len(end.shape) > 1 and (width := end.shape[-1]) and width % tile:
                other = ", or set `use_tc_tiling_on_sc=False`" if each.kernel.uses_tc_tiling else ""
                message = (
                    f"Rows of {buffer.label} are {width} wide, and an indirect copy moves multiples of {tile}. Pad "
                    f"them to {round_up(width, tile)}{other}."
                )
                yield RULE.finding(each.span, message, origin="compiler")
