"""A kernel that gives each thread one element, behind a guard, and whether its launches reach every element."""

from itertools import product

from tree_sitter import Node

from analyzers.cuda.expressions import Expression, leaves, substitute
from analyzers.cuda.unit import Function, Launch
from porting.hip.tuning.offers import Subject

# Small and large, round and odd, so that a grid that is capped or rounded down falls short at one of them.
_SIZES = (1, 1000, 4097, 1 << 20, 2_000_000_011)
_MOST_UNKNOWNS = 3


def reaches_bound(subject: Subject, kernel: Function, launch: Launch, bound: Node) -> bool:
    """If not, the grid's size is a limit of its own, and more threads or more work for each would go past it."""
    evaluator = subject.evaluator
    frame = evaluator.enter(kernel, launch.callee, list(launch.arguments), {})
    blocks, threads = (evaluator.dim3(each)[0] for each in launch.configuration[:2])
    figures: tuple[Expression, ...] = blocks, threads, evaluator.expression(bound, frame)
    unknowns = list(frozenset().union(*map(leaves, figures)))
    if len(unknowns) > _MOST_UNKNOWNS:
        return False
    for values in product(_SIZES, repeat=len(unknowns)):
        match [substitute(each, dict(zip(unknowns, values, strict=True))) for each in figures]:
            case [int(grid), int(block), int(limit)] if grid * block >= limit:
                continue
        return False
    return True
