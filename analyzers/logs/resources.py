"""What each kernel takes of a GPU, from `ptxas -v` and from clang's `kernel-resource-usage` remarks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lanewise.resources import Resources
from lanewise.sizes import round_up

_REMARK = re.compile(r"remark: +([^:\n]+): (\S+) \[-Rpass-analysis=kernel-resource-usage\]")
_ENTRY = re.compile(r"Compiling entry function '([^']+)'(.*?Used (\d+) registers[^\n]*)", re.DOTALL)
_REGISTER_BYTES = 4


@dataclass(frozen=True)
class KernelResources:
    """As clang tells them for an AMD GPU."""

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
    return [
        KernelResources(
            symbol,
            vector_registers=resources.registers,
            scalar_registers=resources.scalar_registers,
            spilled_registers=figures.get("VGPRs Spill", 0) + figures.get("SGPRs Spill", 0),
            lds_bytes=resources.shared_bytes,
            waves_per_simd=figures.get("Occupancy [waves/SIMD]", 0),
        )
        for symbol, resources, figures in _remarks(log)
    ]


def resources_by_symbol(log: str) -> dict[str, Resources]:
    """From either vendor's compiler."""
    found = {symbol: resources for symbol, resources, _ in _remarks(log)}
    for symbol, report, registers in _ENTRY.findall(log):
        figures = {label: int(amount) for amount, label in re.findall(r"(\d+) bytes (\w+(?: stores)?)", report)}
        found[symbol] = Resources(
            int(registers),
            shared_bytes=figures.get("smem", 0),
            stack_bytes=figures.get("stack", 0),
            spilled_bytes=figures.get("spill stores", 0),
        )
    return found


def _remarks(log: str) -> Iterator[tuple[str, Resources, dict[str, int]]]:
    functions: list[tuple[str, dict[str, int]]] = []
    for label, value in _REMARK.findall(log):
        if label == "Function Name":
            functions.append((value, {}))
        elif functions and value.isdigit():
            functions[-1][1][label] = int(value)
    # Only a kernel has LDS of its own.
    for symbol, figures in (each for each in functions if "LDS Size [bytes/block]" in each[1]):
        vector, accumulators = figures.get("VGPRs", 0), figures.get("AGPRs", 0)
        stack = figures.get("ScratchSize [bytes/lane]", 0)
        resources = Resources(
            # The accumulators start on a multiple of four.
            round_up(vector, 4) + accumulators if accumulators else vector,
            figures.get("TotalSGPRs", figures.get("SGPRs", 0)),
            figures["LDS Size [bytes/block]"],
            stack,
            # Scalar registers spill into vector ones, and those into free accumulators before they go to memory.
            figures.get("VGPRs Spill", 0) * _REGISTER_BYTES if stack else 0,
        )
        yield symbol, resources, figures
