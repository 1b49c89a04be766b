"""Reads `final_bundles.txt`, and the table of each bundle's use of the units.

    0x5b   : > { %238 = sbr.rel (%p21) /* loc("k.py":6:5 to :35) */ target = $region40 }
    0x81 PF: > { %v29 = vld [vmem:[%s41]] ;; %751 = vmatprep.mxu0 %v28 } /* Start/End empty region 40 */

A bundle is issued in one cycle. `LB` marks the first of a loop.
"""

import re
from dataclasses import dataclass

Place = tuple[str, int, int]
"""A file, a line and a column."""

_BUNDLE = re.compile(r"^ *(?:0x[0-9a-f]+|0) +([A-Z]{2})? *: *>* *\{", re.MULTILINE)
_PLACE = re.compile(r'loc\((?:callsite\(|fused\[|"[^"]*"\()*"([^"]+)":(\d+):(\d+)')
_TARGET = re.compile(r"\bsbr\.\w+.*target = \$region(\d+)", re.DOTALL)
_REGION = re.compile(r"Start(?:/End empty)? region (\d+)")
_SHAPE = re.compile(r"inlined_call_operand\S* \[shape: \w+\[([\d,]*)\]")


@dataclass(frozen=True)
class Bundle:
    starts_loop: bool
    places: tuple[Place, ...]
    """One for each instruction that has one."""
    matrix_places: tuple[Place, ...]
    """Of those that feed or start the MXU."""
    unplaced_matrix: int
    """How many more do so, and have no place. Mosaic loses that of a product that it rewrites."""
    branch: tuple[int, Place | None] | None
    """The region that it may jump to, and the place of the jump."""
    regions: tuple[int, ...]
    """Those that start here."""
    stores: bool


def read_bundles(text: str) -> list[Bundle]:
    starts = list(_BUNDLE.finditer(text))
    ends = [found.start() for found in starts[1:]] + [len(text)]
    return [_bundle(found, text[found.end() : end]) for found, end in zip(starts, ends, strict=False)]


def _bundle(start: re.Match[str], text: str) -> Bundle:
    places, matrix_places, branch = [], [], None
    for instruction in text.split(";;"):
        found = _PLACE.search(instruction)
        place = (found[1], int(found[2]), int(found[3])) if found else None
        if "sbr." in instruction and (target := _TARGET.search(instruction)):
            branch = (int(target[1]), place)
        if place:
            places.append(place)
            matrix_places += [place] if "= vmat" in instruction else []
    regions = tuple(map(int, _REGION.findall(text)))
    stores = "= vst" in text or "dma.vmem_to_hbm" in text
    unplaced = text.count("= vmat") - len(matrix_places)
    return Bundle(start[1] == "LB", tuple(places), tuple(matrix_places), unplaced, branch, regions, stores)


def operand_shapes(text: str) -> set[tuple[int, ...]]:
    return {tuple(int(size) for size in sizes.split(",") if size) for sizes in _SHAPE.findall(text)}


def read_utilization(text: str) -> list[dict[str, float]]:
    """For each bundle, the share of each unit's slots that it fills. Nothing if the table is not as expected."""
    rows = [line for line in text.splitlines() if line.strip() and not line.startswith("==")]
    if len(rows) < 3:
        return []
    # Later versions split the MXU's column into its products and the loading of its weights.
    units = [name.strip().replace("MATMUL", "MXU") for name in rows[0].split(",")]
    try:
        slots, *uses = ([int(cell) for cell in row.split()] for row in rows[1:])
        return [{unit: n / most for unit, n, most in zip(units, use, slots, strict=True) if n and most} for use in uses]
    except ValueError:
        return []
