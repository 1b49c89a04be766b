"""From AMD's counters to a profile's figures, by their definitions in rocprofiler-sdk's `counter_defs.yaml`."""

from collections.abc import Mapping

_PERCENTAGES = {
    "VALUBusy": "vector_use",
    "MfmaUtil": "matrix_use",
    "MemUnitBusy": "memory_use",
    "VALUUtilization": "lane_use",
    "OccupancyPercent": "occupancy",
    "L2CacheHit": "l2_hits",
    "LDSBankConflict": "conflict_share",
}
_COUNTS = {"SQ_WAVES": "warps", "SQ_INSTS": "instructions"}
_FLOPS_A_LANE = {"ADD": 1, "MUL": 1, "TRANS": 1, "FMA": 2}
_FLOPS_A_MATRIX_OPERATION = 512
_CDNA_LANES = 64
"""Only CDNA has counters of operations."""


def counted(counters: Mapping[str, float]) -> dict[str, float]:
    values = {figure: counters[name] / 100 for name, figure in _PERCENTAGES.items() if name in counters}
    values |= {figure: counters[name] for name, figure in _COUNTS.items() if name in counters}
    if "vector_use" in values:
        values["compute_use"] = max(values["vector_use"], values.get("matrix_use", 0))
    fetched = counters.get("FETCH_SIZE", counters.get("FetchSize"))
    written = counters.get("WRITE_SIZE", counters.get("WriteSize"))
    if fetched is not None and written is not None:
        values["dram_bytes"] = (fetched + written) * 1024
    hits, misses = counters.get("TCC_HIT_sum"), counters.get("TCC_MISS_sum")
    if hits is not None and misses is not None and hits + misses:
        values["l2_hits"] = hits / (hits + misses)
    for unit in ("SQ", "SQC"):
        passes, conflicts = counters.get(f"{unit}_LDS_IDX_ACTIVE"), counters.get(f"{unit}_LDS_BANK_CONFLICT")
        if passes and conflicts is not None:
            values |= {"bank_passes": passes, "ideal_bank_passes": max(passes - conflicts, 0)}
    return values | _arithmetic(counters)


def _arithmetic(counters: Mapping[str, float]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, count in counters.items():
        match name.split("_"):
            case ["SQ", "INSTS", "VALU", kind, width] if kind in _FLOPS_A_LANE:
                values["flops"] = values.get("flops", 0) + count * _FLOPS_A_LANE[kind] * _CDNA_LANES
                if width == "F64":
                    values["fp64_instructions"] = values.get("fp64_instructions", 0) + count
            case ["SQ", "INSTS", "VALU", "MFMA", "MOPS", width] if width != "I8":
                values["flops"] = values.get("flops", 0) + count * _FLOPS_A_MATRIX_OPERATION
    return values
