import subprocess
import sys

import pytest
from pytest import approx

from lanewise.errors import CannotRun
from tests.profiles.kit import message, read, said, values, xplane

MODEL = """import jax
from jax.experimental import pallas as pl

def add_kernel(x_ref, o_ref):
    o_ref[...] = x_ref[...] + 1

def step(x):
    y = jax.nn.softmax(x)
    return pl.pallas_call(add_kernel, x)(y)
"""
LIBRARY = "/env/site-packages/jax/model.py:8"
IN_HBM_AND_VMEM = message(*((1, message((1, 1), (2, space), (3, 128 * 10**6))) for space in (1, 2)))


def operations(slower=0):
    fusion = {"hlo_category": "loop fusion", "flops": 10**6, "memory_access_breakdown": IN_HBM_AND_VMEM}
    fusion |= {"source": LIBRARY, "source_stack": f"/run/main.py:3:0\n/run/pkg/model.py:8:4\n{LIBRARY}:2"}
    return [
        ("while.1", {"hlo_category": "while"}, [(0, 1000)]),
        ("fusion.2", fusion, [(0, 90 + slower), (500, 90 + slower)]),
        ("add_kernel.1", {"hlo_category": "custom-call", "flops": -1, "source": "/run/pkg/model.py:9"}, [(200, 50)]),
        ("copy-done.3", {"hlo_category": "copy-done", "bytes_accessed": 10**9}, [(700, 300)]),
        ("copy-done.4", {"hlo_category": "copy-done"}, [(1000, 1)]),
    ]


async def test_operations_have_their_own_time_and_the_users_line(workspace, lanewise, tmp_path):
    for run, data in (("2026_01_01", b"\n\x7f"), ("2026_01_02", xplane(operations(), operations(slower=20)))):
        lanewise.write(f"logs/plugins/profile/{run}/host.xplane.pb", "").write_bytes(data)
    profile = await read(workspace, tmp_path / "logs", sources=[lanewise.write("model.py", MODEL)])
    kernels = {kernel.name: kernel for kernel in profile.kernels}
    assert (profile.device, profile.seconds) == ("TPU v6 Lite", approx(1001e-6))
    assert kernels["while.1"].get("seconds") == approx(450e-6)
    assert (kernels["fusion.2"].launches, kernels["fusion.2"].span.line, kernels["add_kernel.1"].span.line) == (2, 8, 4)
    assert values(kernels["fusion.2"], "seconds", "dram_bytes", "dram_use") == approx([100e-6, 128e6, 0.8])
    assert values(kernels["add_kernel.1"], "flops", "dram_use") == [None, None]
    assert said(profile) == [("host.xplane.pb", 1, "dma-wait"), ("model.py", 8, "roofline")]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[: len(data) // 2], "is cut off or damaged"),
        (lambda data: data.decode(errors="replace").encode(), "something converted it as text"),
    ],
)
async def test_a_damaged_trace_is_refused(workspace, tmp_path, damage, words):
    (tmp_path / "t.xplane.pb").write_bytes(damage(xplane(operations())))
    with pytest.raises(CannotRun, match=words):
        await read(workspace, tmp_path / "t.xplane.pb")


@pytest.mark.slow
async def test_jax_reads_these_traces_alike_and_its_own_of_a_cpu_holds_nothing(workspace, tmp_path):
    (tmp_path / "made.pb").write_bytes(xplane(operations()))
    script = (
        "import jax\n"
        "with jax.profiler.trace('logs'): jax.numpy.ones(8).block_until_ready()\n"
        "line = next(iter(next(iter(jax.profiler.ProfileData.from_file('made.pb').planes)).lines))\n"
        "print(line.name, sum(event.duration_ns for event in line.events))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "XLA Ops 1531000.0\n"
    with pytest.raises(CannotRun, match="holds no work of a GPU or TPU"):
        await read(workspace, tmp_path / "logs")
