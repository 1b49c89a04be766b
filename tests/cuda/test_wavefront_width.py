import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyzers.rules.cuda import analyze
from lanewise.chips import CHIPS
from tests.cuda.kit import CASES, MI300X, program

TREE = "for (int d = {}; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);"
LEADER = "if (threadIdx.x % {} == 0) atomicAdd(out, v);"


def marked(body, before="", after="", name="k.cu"):
    text = f"{before}\n__global__ void k(int* out, int v) {{\n{body}\n}}\n{after}"
    expected = [number for number, line in enumerate(text.split("\n"), 1) if "// here" in line]
    findings = analyze(program(text, name), MI300X)
    return [finding.span.line for finding in findings if finding.code == "wavefront-width"], expected


@pytest.mark.parametrize(
    ("body", "before"),
    [
        (f"{TREE.format(16)} // here\n{LEADER.format('warpSize')}", ""),
        (f"{TREE.format('warpSize / 2')} // here\n{LEADER.format(32)}", ""),
        (
            "SUM(v); // here\nif (!(threadIdx.x & (W - 1))) *out = v;",
            f"#define W warpSize\n#define SUM(v) {TREE.format(16)}",
        ),
        (
            "v = sum<LANES>(v);\nif (lane() == 0) *out = v;",
            "constexpr int LANES = 32;\n__device__ int lane() { return threadIdx.x % warpSize; }\n"
            f"template <int N> __device__ int sum(int v) {{ {TREE.format('N / 2')} return v; }} // here",
        ),
        ("v += __shfl_xor(v, 16); // here\nv += __shfl_xor(v, 8);\nout[threadIdx.x / warpSize] = v;", ""),
        (f"{TREE.format(16)} // here\nif (__lane_id() == 0) atomicAdd(out, v);", ""),
        ("out[threadIdx.x >> 5] = __shfl_sync(~0u, v, 0); // here", ""),
        ("mask m = __ballot(v); // here", "typedef uint32_t mask;"),
        ("*out = __popc(__ballot(v)); // here", ""),
        ("auto m = __ballot(v);\n*out = __ffs(m); // here", ""),
        ("*out = votes(v);", "__device__ unsigned votes(int v) { return __ballot(v); } // here"),
        ("int lane = threadIdx.x % warpSize;\n*out = (1u << lane) - 1; // here", ""),
    ],
)
def test_faults(body, before):
    found, expected = marked(body, before)
    assert found == expected != []


@pytest.mark.parametrize(
    "body",
    [
        f"{TREE.format(16)}\n{LEADER.format(32)}",
        f"{TREE.format('warpSize / 2')}\n{LEADER.format('warpSize')}",
        f"{TREE.format(16)}\nif (warpSize > 32) v += __shfl_down(v, 32);\n{LEADER.format('warpSize')}",
        f"{TREE.format(4)}\n{LEADER.format('warpSize')}",
        f"{TREE.format('v')}\n{LEADER.format('warpSize')}",
        "for (int d = 16; d; d /= 2) v += __shfl_xor(v, d);\nif (threadIdx.x % warpSize % 32 == 0) *out = v;",
        "out[threadIdx.x / 32] = __shfl(v, 0, 32);",
        f"{TREE.format(16)}\nif (__lane_id() % 32 == 0) atomicAdd(out, v);",
        "*out = __popcll(__ballot(v));",
        "unsigned half = __ballot(v) >> (__lane_id() & 32);",
        "unsigned long long m = __ballot(v);\n*out = __popc(m & 0xffffffff) + __popc(m >> 32);",
        "if (warpSize == 32) { unsigned m = __ballot(v); }",
        "#if __AMDGCN_WAVEFRONT_SIZE == 32\nunsigned m = __ballot(v);\n#endif",
        "*out = 1ull << threadIdx.x % warpSize;",
    ],
)
def test_what_is_right_gets_nothing(body):
    assert marked(body, name="k.hip") == ([], [])


def test_a_block_of_one_warp_gets_nothing():
    assert marked("unsigned m = __ballot(v);", after="void f() { k<<<9, 32>>>(0, 0); }") == ([], [])


def test_the_cases(cases):
    mixed = program((cases / "hip/reduce_mixed.cu").read_text())
    (finding,) = analyze(mixed, MI300X)
    assert (finding.code, finding.severity, finding.span.line) == ("wavefront-width", "warning", 8)
    assert "`threadIdx.x % warpSize` on line 9" in finding.message
    assert analyze(mixed, CHIPS["h100"]) == analyze(mixed, CHIPS["rx7900"]) == []
    assert [
        each.span.line for each in analyze(program((cases / "findings/wave64.hip").read_text(), "k.hip"), MI300X)
    ] == [5]
    assert analyze(program((cases / "hip/block_reduce.cu").read_text()), MI300X) == []


@given(data=st.data())
def test_half_typed_code_is_no_crash(data):
    text = (CASES / data.draw(st.sampled_from(["hip/block_reduce.cu", "hip_features/warps.cu"]))).read_text()
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + text[start + data.draw(st.integers(1, 300)) :]
    assert all(finding.span.line <= damaged.count("\n") + 1 for finding in analyze(program(damaged), MI300X))
