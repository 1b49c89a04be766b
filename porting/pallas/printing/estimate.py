"""Prints the `pl.CostEstimate` that lets XLA schedule around a kernel."""

from collections import Counter

from porting.pallas.axes import Axis
from porting.pallas.dtypes import bits
from porting.pallas.operators import OPERATORS
from porting.pallas.printing.labels import Labels
from porting.pallas.terms import Term, walk


def cost_estimate(labels: Labels) -> str:
    """FLOPs are those of the matmuls if there are any, and otherwise one for each operation on a full tile."""
    schedule = labels.schedule
    terms = walk(schedule.region.results)
    widest = max(len(term.axes + term.over) for term in terms)
    dots = [term for term in terms if term.op == "dot"]
    full = [term for term in terms if len(term.axes + term.over) == widest and (term.operands or term.window)]
    flops = [(term.axes + term.over, 2 if dots else 1) for term in dots or full if term.op != "convert"]
    smooth = [(term.axes, _transcendentals(term)) for term in terms]
    moved = [(load.axes, bits(load.dtype) // 8) for load in schedule.region.loads if not load.window]
    moved += [(result.axes, bits(result.dtype) // 8) for result in schedule.region.results]
    images = {f"{labels.arrays[load.detail.value]}.nbytes + " for load in schedule.region.loads if load.window}
    return (
        f"pl.CostEstimate(flops={_total(flops, labels)}, transcendentals={_total(smooth, labels)}, "
        f"bytes_accessed={''.join(sorted(images))}{_total(moved, labels)})"
    )


def _transcendentals(term: Term) -> int:
    return OPERATORS[term.op].transcendentals if term.op in OPERATORS and term.axes else 0


def _total(counts: list[tuple[tuple[Axis, ...], int]], labels: Labels) -> str:
    """Leaves out what is negligible in the example, and takes out common factors."""
    totals: Counter[tuple[str, ...]] = Counter()
    amounts: Counter[tuple[str, ...]] = Counter()
    for axes, count in counts:
        loops = [loop for loop in labels.loops if loop in labels.schedule.layout.loops(axes)]
        sizes = tuple(sorted((labels.loops[loop].size for loop in loops), key=str.lower))
        totals[sizes] += count
        amount = count
        for loop in loops:
            amount *= loop.extent
        amounts[sizes] += amount
    parts = [[*sizes] for sizes in totals if amounts[sizes] * 100 > amounts.total()]
    weights = [totals[tuple(sizes)] for sizes in parts]
    common = []
    for size in list(parts[0]) if len(parts) > 1 else ():
        if all(size in sizes for sizes in parts):
            common.append(size)
            for sizes in parts:
                sizes.remove(size)
    summands = (
        " * ".join([str(weight)] * (weight > 1 or not sizes) + sizes)
        for weight, sizes in zip(weights, parts, strict=True)
    )
    return " * ".join([*common, f"({' + '.join(summands) or 0})"])
