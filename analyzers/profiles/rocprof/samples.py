"""What a PC sample says of its wavefront."""

import re
from collections.abc import Mapping
from functools import lru_cache

_REASONS = {
    "NO_INSTRUCTION_AVAILABLE": "no_instruction",
    "ALU_DEPENDENCY": "alu_dependency",
    "BARRIER_WAIT": "barrier",
    "ARBITER_NOT_WIN": "not_selected",
    "ARBITER_WIN_EX_STALL": "pipe_busy",
    "SLEEP_WAIT": "sleeping",
}
_VECTOR = ("v_", "global_", "flat_", "buffer_", "ds_", "scratch_")


def state_of(row: Mapping[str, str]) -> str:
    """A stochastic sample gives the reason. Any other gives only the instruction, which tells if it is a wait."""
    if row.get("Wave_Issued_Instruction") == "1":
        return "selected"
    reason = row.get("Stall_Reason", "").rpartition("_REASON_")[2]
    return _awaited(row["Instruction"]) if reason in ("", "WAITCNT") else _REASONS.get(reason, "other")


@lru_cache(maxsize=4096)
def _awaited(instruction: str) -> str:
    if instruction.startswith("s_barrier"):
        return "barrier"
    if not instruction.startswith("s_wait"):
        return "other"
    # Of two counters in one wait, vector memory is by far the slower.
    if re.search(r"vmcnt|vscnt|loadcnt|storecnt", instruction):
        return "vmcnt"
    return "lgkmcnt" if re.search(r"lgkmcnt|dscnt|kmcnt", instruction) else "other"


def counts_of(row: Mapping[str, str]) -> dict[str, int]:
    """The mask of a scalar instruction says nothing of the work, so `vector_samples` counts those where it does."""
    opcode = row["Instruction"].partition(" ")[0]
    counts = {"samples": 1}
    if opcode.startswith(_VECTOR):
        counts |= {"vector_samples": 1, "active_lanes": int(row["Exec_Mask"]).bit_count()}
    if "_atomic_" in opcode or re.match(r"ds_(add|sub|inc|dec|min|max|and|or|xor|cmpst|pk_add)_", opcode):
        counts["atomic_samples"] = 1
    return counts
