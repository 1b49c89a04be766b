"""Programs that check themselves, and print the right values."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from backends.toolchains.places import find_tool
from backends.worker.client import Workers
from workflows.native.emulating import run_emulated

pytestmark = [pytest.mark.needs("c++"), pytest.mark.slow]

PROGRAMS = Path(__file__).parent / "programs"
CASES = sorted((Path(__file__).parents[1] / "cases/hip").glob("*.cu"))
ROCM_WARP_HEADERS = "rocm/usr/include/hip/amd_detail"


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
async def test_a_case_prints_its_value(emulate, case):
    ran = await emulate(case)
    assert (ran.status, ran.output, ran.findings) == (0, re.search("stdout: (.*\n)", case.read_text())[1], ())


@pytest.mark.parametrize(
    ("name", "chip"),
    [
        *((name, "h100") for name in ("language", "warps", "convergence", "intrinsics", "wmma", "libraries", "host")),
        *((name, "mi300x") for name in ("convergence", "libraries", "host")),
        ("convergence", "rx7900"),
    ],
)
async def test_a_program_passes_its_own_checks(emulate, name, chip):
    ran = await emulate(PROGRAMS / f"{name}.cu", chip=chip)
    assert (ran.status, ran.output, ran.findings) == (0, "done\n", ())


@pytest.mark.needs(ROCM_WARP_HEADERS)
@pytest.mark.parametrize("chip", ["mi300x", "rx7900"])
async def test_wavefront_functions_agree_with_rocms_own_definitions(emulate, tmp_path, chip):
    for name in ("amd_warp_functions.h", "amd_warp_sync_functions.h"):
        shutil.copy(find_tool(ROCM_WARP_HEADERS) / name, tmp_path)
    ran = await emulate((PROGRAMS / "rocm_headers.hip").read_text(), chip=chip)
    assert (ran.status, ran.output, ran.findings) == (0, "done\n", ())


@pytest.mark.parametrize(
    ("chip", "expected"),
    [("a100", "800 32 8.0"), ("b300", "1030 32 10.3"), ("mi250", "90 64 9.0"), ("rx7900", "11 32 11.0")],
)
async def test_each_chip_has_its_macros_and_properties(emulate, chip, expected):
    source = """
        #include "check.h"
        __global__ void tell(int major, int minor) {
        #if defined(__CUDA_ARCH__)
          printf("%d", __CUDA_ARCH__);
        #elif __gfx90a__ && __GFX9__
          printf("90");
        #elif __gfx1100__ && __AMDGCN_WAVEFRONT_SIZE == 32
          printf("11");
        #endif
          printf(" %d %d.%d", warpSize, major, minor);
        }
        #ifdef __HIPCC__
        hipDeviceProp_t properties;
        #else
        cudaDeviceProp properties;
        #endif
        int main() { API(GetDeviceProperties)(&properties, 0); tell<<<1, 1>>>(properties.major, properties.minor); }
    """
    assert (await emulate(source, chip=chip)).output == expected


async def test_units_link_and_a_program_has_its_arguments_data_and_status(emulate, tmp_path):
    (tmp_path / "number.txt").write_text("40")
    main = """
        #include <cstdio>
        extern __device__ int offset;
        __device__ int twice(int);
        __global__ void show(int n);
        __global__ void set(int n) { offset = twice(n); }
        int main(int, char** argv) {
          int n;
          fscanf(fopen(argv[1], "r"), "%d", &n);
          set<<<1, 1>>>(1);
          show<<<1, 1>>>(n);
          return 3;
        }
    """
    other = """
        __device__ int offset;
        __device__ int twice(int n) { return 2 * n; }
        __global__ void show(int n) { printf("%d", n + offset); }
    """
    ran = await emulate(main, other, args=("number.txt",))
    assert (ran.status, ran.output) == (3, "42")


async def test_a_launch_that_repeats_is_not_run_again_but_one_with_new_inputs_is(emulate, time_limit):
    time_limit(30)
    source = """
        #include "check.h"
        __global__ void slow(const int* in, int* out) {
          unsigned state = *in;
          for (int i = 0; i < 300000; i++) state = state * 1664525 + (state >> 9);
          atomicAdd(out, state | 1);
        }
        int main() {
          int *in = managed<int>(1), *out = managed<int>(1), first = 0;
          for (int i = 0; i < 100000; i++) {
            *in = i < 99999 ? 1 : 2, *out = 0;
            slow<<<1, 33>>>(in, out);
            first = i ? first : *out;
            CHECK(*out && (*out == first) == (*in == 1));
          }
          return done();
        }
    """
    assert (await emulate(source)).output == "done\n"


@pytest.mark.needs("clang++-22")
@pytest.mark.parametrize(("name", "chip"), [("language", "h100"), ("convergence", "h100"), ("faults", "h100")])
async def test_clang_builds_the_same_emulator(emulate, workspace, monkeypatch, name, chip):
    with_default = await emulate(PROGRAMS / f"{name}.cu", chip=chip)
    monkeypatch.setenv("CXX", "clang++-22")
    async with Workers() as workers:
        object.__setattr__(workspace, "workers", workers)
        with_clang = await emulate(PROGRAMS / f"{name}.cu", chip=chip)
    assert (with_clang.output, with_clang.found) == (with_default.output, with_default.found)


@pytest.mark.parametrize(("defines", "has_failed"), [((), True), (("NDEBUG",), False)])
async def test_a_programs_macros_reach_the_precompiled_headers(program, workspace, defines, has_failed):
    built = program("__global__ void k() { assert(false); }\nint main() { k<<<1, 1>>>(); }")
    built = replace(built, flags=replace(built.flags, defines=defines))
    _, findings = await run_emulated(built, workspace.settings.named("h100"), (), workspace)
    assert bool(findings) == has_failed
