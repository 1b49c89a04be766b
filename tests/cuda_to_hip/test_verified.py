"""Ports are compiled for real, and run in the emulator beside their originals."""

import shutil
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from backends.toolchains.places import find_tool
from tests.cuda.kit import CASES, write
from tests.cuda_to_hip.kit import translate
from workflows.check.gpu_compiler import compile_check
from workflows.files import Files
from workflows.port.cuda_to_hip import port_to_hip
from workflows.run.emulation import run_emulated
from workflows.workspace.requests import Options, PortRequest

pytestmark = [pytest.mark.slow, pytest.mark.needs("emulator")]

SELF_CHECKING = ("copies", "libcuxx")
FEATURES = sorted(path.stem for path in CASES.glob("hip_features/*.cu") if path.stem not in SELF_CHECKING)
ON_RDNA_TOO = ("matrix", "rx7900"), ("mma", "rx7900")


async def port(path, output, workspace, target="mi300x"):
    return await port_to_hip(PortRequest(path, "hip", output, Options(target=target, seed=1)), workspace)


@pytest.mark.parametrize("target", ["mi300x", "rx7900"])
async def test_every_case(tmp_path, workspace, target):
    outcome = await port(CASES / "hip", tmp_path, workspace, target)
    assert outcome.verdict == "verified in the emulator", outcome.evidence.checks
    assert outcome.evidence.checks[2].detail.startswith("Passed for 8 of 8.")
    assert not outcome.evidence.findings


@pytest.mark.parametrize(("name", "target"), [*((each, "mi300x") for each in FEATURES), *ON_RDNA_TOO])
async def test_support_headers_keep_cudas_meaning(tmp_path, workspace, name, target):
    outcome = await port(CASES / f"hip_features/{name}.cu", tmp_path, workspace, target)
    assert outcome.verdict == "verified in the emulator", outcome.evidence.checks


@pytest.mark.parametrize("name", SELF_CHECKING)
async def test_ports_that_check_themselves(tmp_path, workspace, name):
    program, target = (
        translate(CASES / f"hip_features/{name}.cu", tmp_path).pairs[0].port,
        workspace.settings.named("mi300x"),
    )
    assert (await compile_check(program, target, workspace)).has_passed("compile")
    assert await run_emulated(program, target, (), workspace) == (0, ())


async def test_what_cannot_be_ported_fails_and_is_still_delivered(tmp_path, workspace):
    write(
        tmp_path,
        {"k.cu": '__global__ void k() {\n  asm("setmaxnreg.inc.u32 240;");\n}\nint main() { k<<<1, 1>>>(); }'},
    )
    outcome = await port(tmp_path / "k.cu", None, workspace)
    assert (outcome.verdict, outcome.files[0].path.name) == ("failed", "k.hip")
    assert outcome.evidence.checks[0].detail.startswith("1 place could not be ported. k.cu:2: PTX's `setmaxnreg")
    assert "hipcc --offload-arch=gfx942 -O3 -std=c++17 k.hip -o k" in outcome.evidence.notes[-1]


async def test_a_kernel_that_is_launched_through_a_pointer(tmp_path, workspace):
    outcome = await port(CASES / "projects/by_pointer", tmp_path, workspace)
    assert outcome.verdict == "verified in the emulator", outcome.evidence.checks
    assert "The harness calls run(x, y" in outcome.evidence.notes[0]


async def test_a_header_that_no_program_uses_is_only_compiled(tmp_path, workspace):
    shutil.copytree(CASES / "projects/cache_hints", project := tmp_path / "in")
    write(project, {"spare.cuh": "// For a __global__ function.\n__device__ inline int one() { return 1; }"})
    outcome = await port(project, tmp_path / "out", workspace)
    assert outcome.verdict == "verified in the emulator", outcome.evidence.checks
    assert "2 of 2" in next(each.detail for each in outcome.evidence.checks if each.name == "compile")


async def test_a_project_goes_on_past_a_failure_and_then_redoes_only_that(tmp_path, workspace):
    shutil.copytree(CASES / "projects/toolkit", project := tmp_path / "in")
    write(project, {"broken.cu": "int main() { return cudaInitDevice(0, 0, 0); }"})
    lines = []
    workspace = replace(workspace, announce=lines.append)
    first = await port(project, tmp_path / "out", workspace)
    results = dict(line.partition(" (")[0].split(": ") for line in lines if ": " in line)
    verified = dict.fromkeys(("epilogues.cu", "nvtx_stream.cu", "toolkit_version.cu", "wmma_tile.cu"), "verified")
    assert results == {"broken.cu": "failed", **verified}, first.evidence.notes
    assert lines[0].endswith("in/broken.cu") and lines[-1].endswith("(5 of 5)")
    assert any("-fopenmp epilogues.hip -lhipblaslt" in note for note in first.evidence.notes)

    (project / "broken.cu").write_text((CASES / "projects/optional_parts/main.cu").read_text())
    second = await port(project, tmp_path / "out", replace(workspace, files=Files()))
    assert second.verdict == "verified in the emulator", second.evidence.checks
    assert {note.partition(":")[0] for note in second.evidence.notes if "not run again" in note} == set(verified)


async def test_calls_that_met_no_real_header_are_named(tmp_path, workspace):
    program = translate(CASES / "projects/toolkit/epilogues.cu", tmp_path).pairs[0].port
    (check,) = (await compile_check(program, workspace.settings.named("mi300x"), workspace)).checks
    is_installed = find_tool("rocm/usr/include/hipblaslt") or Path("/opt/rocm/include/hipblaslt").exists()
    assert check.result == "passed"
    assert ("only Lanewise's declarations: hipblasLtCreate, " in check.detail) != bool(is_installed)


async def test_every_version_of_a_kernel_is_run_when_main_is_too_slow(tmp_path, workspace):
    text = """
        int blocks;
        cudaDeviceProp chip;
        void set_up() { blocks = 3; }
        __global__ void plain(float* x, int n) { for (int i = threadIdx.x; i < n; i += 32) x[i] *= 2; }
        __global__ void by_fours(float4* x, int n) {
          for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += gridDim.x * 32)
            __stcs(x + i, make_float4(x[i].w, 1, 2, 3));
        }
        void run(int version, float* x, int n) {
          switch (version) {
            case 1: if (!chip.warpSize) abort(); plain<<<1, 32>>>(x, n); break;
            case 2: if (__builtin_popcount(n) > 1) exit(1); by_fours<<<blocks, 32>>>((float4*)x, n / 4); break;
          }
        }
        int main(int argc, char** argv) {
          set_up();
          int device = 0, n = 3 << 20;
          if (argc > 1) device = atoi(argv[1]);
          while (rand() >= 0) {}
          cudaGetDeviceProperties(&chip, device);
          run(1, nullptr, n);
        }
    """
    write(tmp_path, {"k.cu": textwrap.dedent(text)})
    workspace = replace(workspace, settings=workspace.settings.with_table("limits", seconds=4))
    outcome = await port(tmp_path / "k.cu", None, workspace)
    checks = {each.name: each for each in outcome.evidence.checks}
    assert checks["coverage"].result == "passed" and "`by_fours`, `plain` ran" in checks["coverage"].detail, checks
    assert any("only a harness made calls" in note for note in outcome.evidence.notes)
