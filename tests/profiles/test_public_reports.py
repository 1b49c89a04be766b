"""Real output of the profilers, where it lies beside the checkout. The figures here were read off the files."""

from pathlib import Path

import pytest
from pytest import approx

from lanewise.errors import CannotRun
from tests.profiles.kit import read, said, values

REPORTS = Path(__file__).parents[3] / "shared/profiles"

pytestmark = pytest.mark.skipif(not REPORTS.is_dir(), reason="The public reports are not beside the checkout.")


async def test_nsight_computes_text(workspace, lanewise):
    source = lanewise.write("square.py", "import triton\n\n@triton.jit\ndef square_kernel(x):\n    pass\n")
    profile = await read(workspace, REPORTS / "ncu_details.txt", sources=[source])
    assert sum(kernel.launches for kernel in profile.kernels) == 17
    (square,) = (kernel for kernel in profile.kernels if kernel.span)
    assert (square.name, square.grid, square.block) == ("square_kernel_0d1d234", (1823, 1, 1), (128, 1, 1))
    assert values(square, "registers", "waves", "occupancy", "multiprocessors") == approx([18, 1.05, 0.6071, 108])
    assert [each for each in said(profile) if each[0] == "square.py"] == [
        ("square.py", 4, "tail-wave"),
        ("square.py", 4, "roofline"),
    ]


async def test_rocprofs_trace_and_counters(workspace):
    trace = await read(workspace, REPORTS / "kernel_trace.csv")
    addition = trace.kernels[0]
    assert [kernel.launches for kernel in trace.kernels] == [3, 2, 2, 2]
    assert (addition.grid, addition.get("seconds")) == ((16, 1024, 1), approx((12800 + 11400 + 9840) / 3 * 1e-9))
    assert values(trace.kernels[1], "registers", "accumulator_registers", "scalar_registers") == [12, 4, 16]
    counted = (await read(workspace, REPORTS / "counter_collection.csv")).kernels
    assert values(counted[0], "seconds", "warps", "blocks") == approx([52151e-9, 16384, 16384])
    both = await read(workspace, REPORTS / "counter_collection.csv", REPORTS / "kernel_trace.csv")
    assert values(both.kernels[0], "seconds", "warps") == [addition.get("seconds"), 16384]


async def test_rocprofs_samples(workspace, lanewise):
    text = "#include <hip/hip_runtime.h>\n" + "\n" * 40 + "__global__ void transpose() {\n  int x;\n  x = 1;\n}\n"
    source = lanewise.write("MatrixTranspose.cpp", text)
    profile = await read(workspace, REPORTS / "pc_sampling_host_trap_debug.csv", sources=[source])
    (kernel,) = profile.kernels
    assert {line.span.line: line.get("samples") for line in kernel.lines} == {44: 11, 45: 5, 275: 5}
    assert (kernel.name, said(profile)) == ("transpose", [("MatrixTranspose.cpp", 44, "warp-stall")])

    (kernel,) = (await read(workspace, REPORTS / "pc_sampling_stochastic_debug.csv")).kernels
    waits = kernel.stalls["vmcnt"] + kernel.stalls["lgkmcnt"]
    assert (kernel.get("samples"), waits, kernel.stalls["alu_dependency"]) == (97, 71, 5)
    assert max(kernel.lines, key=kernel.share).span.line == 82


async def test_the_tpu_trace_which_was_damaged_at_its_source(workspace):
    with pytest.raises(CannotRun, match="converted it as text, and replaced 258,174 of its bytes"):
        await read(workspace, REPORTS / "tpu_inference_2.xplane.pb")
