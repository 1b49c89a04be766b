"""Findings for what the compiler refuses. It often gives no line, so the traced program supplies one."""

import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

from backends.worker.mosaic.kernels import KernelBuffer, KernelCall
from backends.worker.tracing.origins import users_stack
from lanewise.chips.tpus import LANES, MIB, SUBLANES, Tpu
from lanewise.findings import Finding
from lanewise.spans import Span

_CAUSE_CHARACTERS = 300
_UNITS = {"K": 1024, "M": MIB, "G": 1024 * MIB}


def explain(error: Exception, calls: Sequence[KernelCall], chip: Tpu, tree: Path, home: Span) -> list[Finding]:
    text = str(error)
    if "block shape" in text and (found := list(_illegal_blocks(calls, home))):
        return found
    if "RESOURCE_EXHAUSTED" in text and "vmem" in text.lower() and calls:
        return [vmem_overflow(max(calls, key=lambda call: call.vmem), chip, home, text)]
    span = _failing_equation(error, tree) or _location(error, tree) or next((c.span for c in calls if c.span), home)
    if unsupported := re.search(r"Unimplemented primitive in Pallas TPU lowering[^:]*: (\w+)", text):
        message = (
            f"Mosaic has no `{unsupported.group(1)}`, so this cannot run inside a TPU kernel. Compute it outside the "
            "kernel, or from other operations."
        )
    else:
        message = f"The compiler for {chip.name} refused this: {cause(error)}"
    return [Finding(span, "compile-error", "error", "compiler", message)]


def cause(error: BaseException) -> str:
    text = str(error).strip().rpartition("Error details: ")[2]
    text = re.sub(
        r"^(?:[A-Z_]+: |E\d+: |Mosaic failed to compile TPU kernel: )+|: %\d+ = .*", "", text.split("\n\n")[0]
    )
    text = " ".join(text.partition("see current operation")[0].split())[:_CAUSE_CHARACTERS]
    return (text or type(error).__name__).rstrip(".") + "."


def _failing_equation(error: Exception, tree: Path) -> Span | None:
    """The innermost equation that JAX was lowering when it gave up."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        equation = frame.f_locals.get("eqn")
        is_inside_kernel = hasattr(equation, "source_info") and "pallas" in frame.f_code.co_filename
        if is_inside_kernel and (stack := users_stack(equation, tree)):
            return stack[0]
    return None


def _location(error: Exception, tree: Path) -> Span | None:
    """From an MLIR location in the message, or from the traceback that JAX makes of one."""
    for chained in filter(None, (error, error.__cause__, error.__context__)):
        if found := re.search(rf'"({re.escape(str(tree))}/[^"]+)":(\d+):(\d+)', str(chained)):
            return Span(Path(found.group(1)), int(found.group(2)), int(found.group(3)) + 1)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(f"{tree}/")]
    return Span(Path(frames[-1].filename), frames[-1].lineno or 1) if frames else None


def _illegal_blocks(calls: Sequence[KernelCall], home: Span) -> Iterator[Finding]:
    for call in calls:
        for buffer in call.buffers:
            if buffer.array and buffer.is_in_vmem and (legal := _legal_block(buffer)) != buffer.block:
                message = (
                    f"The block {buffer.block} of `{buffer.name}` does not tile its array {buffer.array}. Its last "
                    f"two sizes must be multiples of {SUBLANES} and {LANES}, or the array's own. Use {legal}."
                )
                yield Finding(buffer.span or call.span or home, "block-shape", "error", "compiler", message)


def _legal_block(buffer: KernelBuffer) -> tuple[int, ...]:
    leading = (1,) * (len(buffer.block) - 2)
    units = (*leading, SUBLANES, LANES) if len(buffer.block) > 1 else (LANES * 4 // buffer.dtype.itemsize,)
    sizes = zip(buffer.block, buffer.array, units, strict=True)
    return tuple(
        size if size == whole or size % unit == 0 else min(whole, size + -size % unit) for size, whole, unit in sizes
    )


def vmem_overflow(call: KernelCall, chip: Tpu, home: Span, compiler_said: str = "") -> Finding:
    """With nothing from the compiler, the blocks alone are over the whole of VMEM."""
    figures = re.search(r"(?:with size|Used) ([\d.]+)([KMG]) (?:and limit|of) ([\d.]+)([KMG])", compiler_said)
    needed, limit = call.vmem, chip.vmem
    if figures:
        needed, limit = (int(float(figures.group(n)) * _UNITS[figures.group(n + 1)]) for n in (1, 3))
    largest = sorted((buffer for buffer in call.buffers if buffer.bytes), key=lambda b: -b.bytes * b.copies)[:4]
    shares = [f"`{buffer.name}` {'2 x ' * (buffer.copies == 2)}{_mib(buffer.bytes)}" for buffer in largest]
    shares += [f"temporaries {_mib(needed - call.vmem)}"] if needed > 1.1 * call.vmem else []
    can_raise = limit < needed < chip.vmem
    remedy = f", or raise `vmem_limit_bytes` (the chip has {_mib(chip.vmem)})" if can_raise else ""
    message = (
        f"This kernel needs {_mib(needed)} of VMEM and may use {_mib(limit)} on {chip.name}: {', '.join(shares)}. "
        f"Make its blocks at least {max(2, -(-needed // limit))} times smaller{remedy}."
    )
    return Finding(call.span or home, "vmem-overflow", "error", "compiler" if compiler_said else "analysis", message)


def _mib(size: int) -> str:
    return f"{size / MIB:.4g} MiB"
