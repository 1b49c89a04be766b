"""What the emulator finds, and what it says that it lacks."""

import re
from pathlib import Path

import pytest

from lanewise.errors import CannotRun, Faulted, Unavailable

pytestmark = [pytest.mark.needs("c++"), pytest.mark.slow]

PROGRAMS = Path(__file__).parent / "programs"


def with_kernel(body, launch="<<<2, 64>>>"):
    """The body is on line 3."""
    return f"""#include "check.h"
        __global__ void kernel(int* device, int* host) {{
          {body}
        }}
        int main() {{
          int *device, host[4];
          API(Malloc)(&device, 256), API(Memset)(device, 0, 256);
          kernel{launch}(device, host);
          return API(DeviceSynchronize)() % 256;
        }}
    """


async def test_each_fault_is_found_on_its_line_and_its_harmless_twin_is_not(emulate):
    lines = (PROGRAMS / "faults.cu").read_text().splitlines()
    expected = {(number, code) for number, line in enumerate(lines, 1) for code in re.findall(r"expect: (\S+)", line)}
    ran = await emulate(PROGRAMS / "faults.cu")
    assert (ran.found, ran.output) == (expected, "done\n")
    race = next(finding.message for finding in ran.findings if finding.code == "shared-memory-race")
    assert re.search(r"thread \d+ of block 0 writes shared memory that thread \d+ of block 0 read at line 26", race)


@pytest.mark.parametrize(
    ("body", "code", "status"),
    [
        ("device[0] = host[0];", "out-of-bounds", 700 % 256),
        ("*(long long*)(device + 1) = 1;", "misaligned-address", 716 % 256),
        ("assert(threadIdx.x < 63);", "device-assert", 710 % 256),
        ("while (atomicAdd(device, 0) == 0) {}", "deadlock", 719 % 256),
        ("device[1] = 7 / device[0];", "crash", 128 + 8),
    ],
)
async def test_a_fault_ends_the_kernel_with_its_error_code(emulate, body, code, status):
    ran = await emulate(with_kernel(body))
    assert (ran.found, ran.status) == ({(3, code)}, status)


async def test_hip_asserts_that_a_mask_is_the_active_lanes(emulate):
    source = with_kernel("if (threadIdx.x < 32) __ballot_sync(0xffffffffull, 1);\n__ballot_sync(0xffffffffull, 1);")
    assert (await emulate(source, chip="mi300x")).found == {(4, "illegal-mask")}
    assert (await emulate(source, chip="rx7900")).found == set()


async def test_a_lock_among_lanes_deadlocks_a_wavefront(emulate):
    body = "while (atomicCAS(device, 0, 1)) {} __builtin_amdgcn_wave_barrier(); atomicExch(device, 0);"
    assert (await emulate(with_kernel(body), chip="mi300x")).found == {(3, "deadlock")}


async def test_hip_refuses_a_32_bit_mask(emulate):
    with pytest.raises(Faulted, match="64-bit") as fault:
        await emulate(with_kernel("__ballot_sync(0xffffffff, 1);"), chip="mi300x")
    assert fault.value.findings[0].span.line == 3


async def test_an_endless_loop_is_stopped_on_its_line(emulate, time_limit):
    time_limit(1)
    with pytest.raises(Faulted, match="still running here after 1 s") as fault:
        await emulate(with_kernel("for (;;) device[threadIdx.x]++;"))
    assert (fault.value.findings[0].span.line, fault.value.findings[0].code) == (3, "timeout")


async def test_a_mistake_of_the_programs_own_is_a_compile_error(emulate):
    with pytest.raises(Faulted, match="misspelt") as fault:
        await emulate(with_kernel("device[0] = misspelt;"))
    assert fault.value.findings[0].span.line == 3


@pytest.mark.parametrize(
    ("source", "lacking"),
    [
        (with_kernel('asm volatile("wgmma.fence.sync.aligned;");'), r"`wgmma.fence.sync.aligned` \(main.cu:3\)"),
        (with_kernel("device[0] = __vimax3_s32(1, 2, 3);"), r"`__vimax3_s32` \(main.cu:3\)"),
        (with_kernel("if (host) kernel<<<1, 1>>>(device, nullptr);"), "launches from device code"),
        ("#include <thrust/sort.h>\nint main() { int a[2]; thrust::sort(a, a + 2); }", "thrust"),
    ],
    ids=["ptx", "intrinsic", "dynamic-parallelism", "library"],
)
async def test_what_it_lacks_is_named(emulate, source, lacking):
    with pytest.raises(Unavailable, match=f"The emulator lacks.*{lacking}"):
        await emulate(source)


async def test_a_library_stops_a_run_only_when_it_is_asked_for_work(emulate):
    with pytest.raises(Unavailable, match="cudnnSoftmaxForward"):
        await emulate(PROGRAMS / "libraries.cu", args=("use it",))


async def test_a_file_with_no_main_cannot_run(emulate):
    with pytest.raises(CannotRun, match="has no `main`"):
        await emulate("__global__ void alone() {}")
