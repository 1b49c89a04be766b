"""Kernels with no `main`."""

import pytest

from lanewise.chips import CHIPS
from lanewise.errors import CannotRun
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import Source
from porting.harness.builder import Harness, Side
from workflows.verify import native, verify
from workflows.workspace.requests import Options

SCALE = (
    "__global__ void scale(const float* in, float* out, int n) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
)
GUARDED = SCALE + "  if (i < n) out[i] = 3 * in[i];\n}\n"
HOST = "void launch(const float* in, float* out, int n) {{ scale<<<{}, 96>>>(in, out, n); }}\n"
TILED = """
__global__ void product(const float* a, float* c, int k, int ld) {
  for (int base = 0; base < k; base += 16) c[blockIdx.x * 16 + threadIdx.x] += a[blockIdx.x * ld + base + threadIdx.x];
}
void launch(const float* a, float* c, int m, int k, int ld) { product<<<m, 16>>>(a, c, k, ld); }
"""
GENERIC = "template <class T, int N = 2> __global__ void fill(T* out, T value) { out[threadIdx.x] = value * N; }"


def harness(tmp_path, text, entry=None, inputs=None):
    program = NativeProgram((Source(tmp_path / "k.cu", text),), (), Flags())
    return Harness(Side(program, CHIPS["h100"]), Side(program, CHIPS["h100"]), entry, inputs)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (GUARDED + HOST.format("(n + 95) / 96"), "n=225)"),
        (GUARDED + HOST.format("n / 96"), "n=288)"),
        (SCALE + "  out[i] = in[i];\n}\n" + HOST.format("(n + 95) / 96"), "n=288)"),
        (SCALE + "  for (; i < n; i += gridDim.x * blockDim.x) out[i] = 1;\n}\n" + HOST.format("2"), "n=449)"),
        (TILED, "m=5, k=64, ld=96)"),
        (
            "// lanewise: launch <<<(n + 63) / 64, (8, 8)>>>(n=100, in=f32[n], out=f32[2, n])\n" + GUARDED,
            "scale<<<(100 + 63) / 64, dim3(8, 8)>>>(in[100], out[200], n=100)",
        ),
        ("// lanewise: launch <<<1, 8>>>(out=i64[8], value=5)\n" + GENERIC, "fill<int64_t><<<1, 8>>>(out[8], value=5)"),
        (
            "/* lanewise: launch fill<float, 4><<<1, 8>>>(f32[8], 0.5) */\n" + GENERIC,
            "fill<float, 4><<<1, 8>>>(out[8], value=0.5)",
        ),
    ],
    ids=["guarded", "floored", "unguarded", "strided", "tiles and a pitch", "comment", "deduced", "explicit"],
)
def test_sizes_satisfy_the_index_expressions(tmp_path, text, ending):
    (call,) = next(harness(tmp_path, text).attempts()).calls
    assert call.endswith(ending)


@pytest.mark.parametrize(
    "model",
    [
        "struct Model { float *in, *out; int n; };",
        "typedef struct { float *in, *out; } Arrays;\ntypedef struct { Arrays arrays; int n; } Model;",
        "using Floats = float*;\nstruct Model { Floats in, out; int n; };",
    ],
    ids=["directly", "in a member", "by an alias"],
)
def test_no_buffer_is_made_for_a_structure_that_holds_pointers(tmp_path, model):
    step = "void step(Model* model) { launch((float*)model, (float*)model, model->n); }\n"
    (call,) = next(harness(tmp_path, f"{model}\n{GUARDED}{HOST.format('(n + 95) / 96')}{step}").attempts()).calls
    assert call == "launch(in, out, n=225)"


def test_a_kernel_with_no_launch_is_offered_a_comment_that_works(tmp_path):
    bare = harness(tmp_path, GUARDED)
    assert list(bare.attempts()) == []
    (problem,) = bare.problems.values()
    (edit,) = problem.fixes[0].edits
    assert edit.text == "// lanewise: launch <<<4, 256>>>(in=f32[1024], out=f32[1024], n=1000)\n"
    assert len(list(harness(tmp_path, edit.text + GUARDED).attempts())) == 1


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ("(n=1)", "Write the launch as"),
        ("<<<1, 1>>>(n=1)", "no value for in, out"),
        ("<<<1, 1>>>(1, 2, 3)", "an array"),
    ],
)
def test_a_bad_launch_comment_is_refused(tmp_path, inputs, said):
    with pytest.raises(CannotRun, match=said):
        list(harness(tmp_path, GUARDED, inputs=inputs).attempts())


GATHER = """
__global__ void gather(const float* table, const int* ids, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = table[ids[i]];
}
void launch(const float* table, const int* ids, float* out, int n) {
  gather<<<(n + 31) / 32, 32>>>(table, ids, out, n);
}
"""


@pytest.fixture
def without_pytorch():
    """As on a machine that has none, where only the harness gets an extension's kernels to the compiler."""

    async def not_found(program, *_):
        return program

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "with_pytorch", not_found)
        yield


@pytest.mark.slow
@pytest.mark.needs("emulator")
@pytest.mark.parametrize(
    ("name", "old", "new", "status"),
    [
        ("cuda_to_pallas/saxpy.cu", "(n + 255) / 256, 256", "2, 64", "verified"),
        ("cuda_to_pallas/saxpy.cu", "i < n", "i <= n", "failed"),
        ("cuda_to_pallas/matmul.cu", "(m + TILE - 1) / TILE", "m / TILE", "failed"),
        ("gather", "table[ids[i]]", "*(table + ids[i])", "verified"),
        ("kernels/extension.cu", "x[at] * x[at] + 1.0f", "1.0f + x[at] * x[at]", "verified"),
        ("kernels/extension.cu", "x[at] * gain", "x[at] * (sizeof(scalar_t) == 2 ? 1.0f : gain)", "failed"),
        ("kernels/accessors.cu", "gates[n][0][c] * gates[n][1][c]", "gates[n][1][c] * gates[n][0][c]", "verified"),
        ("kernels/accessors.cu", "gates[n][1][c]", "gates[n][2][c]", "failed"),
        ("kernels/extension.cu", "(cols + threads - 1) / threads", "cols / threads", "failed"),
    ],
)
@pytest.mark.usefixtures("without_pytorch")
async def test_a_changed_kernel_gets_the_right_verdict(workspace, cases, tmp_path, name, old, new, status):
    text = GATHER if name == "gather" else (cases / name).read_text()
    assert old in text
    (tmp_path / "original.cu").write_text(text)
    (tmp_path / "candidate.cu").write_text(text.replace(old, new))
    evidence = (await verify(tmp_path / "original.cu", tmp_path / "candidate.cu", Options(seed=1), workspace)).evidence
    assert evidence.status == status, evidence
    assert evidence.has_passed("compile"), evidence
