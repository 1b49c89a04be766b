"""What each kernel takes of an AMD GPU, from clang's `kernel-resource-usage` remarks."""

import re
from dataclasses import dataclass

_REMARK = re.compile(r"remark: +([^:\n]+): (\S+) \[-Rpass-analysis=kernel-resource-usage\]")


@dataclass(frozen=True)
class KernelResources:
    symbol: str
    vector_registers: int
    scalar_registers: int
    spilled_registers: int
    lds_bytes: int
    waves_per_simd: int

    def __str__(self) -> str:
        return (
            f"{self.vector_registers} VGPRs, {self.scalar_registers} SGPRs, {self.spilled_registers} spilled, "
            f"{self.lds_bytes} bytes of LDS, {self.waves_per_simd} waves a SIMD"
        )


def read_resources(log: str) -> list[KernelResources]:
    functions: list[tuple[str, dict[str, int]]] = []
    for label, value in _REMARK.findall(log):
        if label == "Function Name":
            functions.append((value, {}))
        elif functions and value.isdigit():
            functions[-1][1][label] = int(value)
    return [
        KernelResources(
            symbol,
            vector_registers=figures.get("VGPRs", 0) + figures.get("AGPRs", 0),
            scalar_registers=figures.get("TotalSGPRs", figures.get("SGPRs", 0)),
            spilled_registers=figures.get("VGPRs Spill", 0) + figures.get("SGPRs Spill", 0),
            lds_bytes=figures["LDS Size [bytes/block]"],
            waves_per_simd=figures.get("Occupancy [waves/SIMD]", 0),
        )
        for symbol, figures in functions
        # Only a kernel has LDS of its own.
        if "LDS Size [bytes/block]" in figures
    ]
