import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyzers.rules.cuda import analyze
from lanewise.chips import CHIPS
from tests.cuda.kit import CASES, MI300X
from tests.cuda_to_hip.kit import body, port

EVERY_CASE = sorted([*CASES.glob("hip/*.cu"), *CASES.glob("hip_features/*.cu")])


@pytest.mark.parametrize(
    ("cuda", "hip"),
    [
        (
            "cudaMemcpy(a,  b, n, /* cudaFree */ cudaMemcpyDefault);",
            "hipMemcpy(a,  b, n, /* cudaFree */ hipMemcpyDefault);",
        ),
        ("struct cudaDeviceProp p; enum cudaError e;", "hipDeviceProp_t p; hipError_t e;"),
        (
            "cuLaunchKernel(f); cuGetErrorString(e, &s); CU_STREAM_NON_BLOCKING",
            "hipModuleLaunchKernel(f); hipDrvGetErrorString(e, &s); hipStreamNonBlocking",
        ),
        (
            "cublasSgemm_v2(h, CUBLAS_OP_T); curand_uniform(&s); CUFFT_INVERSE",
            "hipblasSgemm(h, HIPBLAS_OP_T); hiprand_uniform(&s); HIPFFT_BACKWARD",
        ),
        (
            "#define G(T) cublas##T##gemm\n#define M(cuda) cuda##Note",
            "#define G(T) hipblas##T##gemm\n#define M(cuda) cuda##Note",
        ),
        ("case CUBLAS_STATUS_LICENSE_ERROR: f();", "/* HIP has no CUBLAS_STATUS_LICENSE_ERROR. */ ; f();"),
        ("k << <1, 2 >> >(x); void f(const __grid_constant__ P p);", "k <<<1, 2 >>>(x); void f(const P p);"),
        ("CUresult f() { return CUDA_SUCCESS; }", "hipError_t f() { return hipSuccess; }"),
        # The user's own names
        (
            "void f() { cudaError_t cudaError = g(); use(cudaError); }\ncudaError e;",
            "void f() { hipError_t cudaError = g(); use(cudaError); }\nhipError_t e;",
        ),
        (
            "int f(int warpSize) { return warpSize; }\nint g() { return 2 * warpSize; }",
            "int f(int warpSize) { return warpSize; }\nint g() { return 2 * warp32::size; }",
        ),
        (
            "void f() { const int warpSize = props[i].warpSize; g(warpSize); }",
            "void f() { const int warpSize = warp32::size; g(warpSize); }",
        ),
        (
            "struct S { int warpSize; };\nint f(S s, cudaDeviceProp* p) { return s.warpSize + p->warpSize; }",
            "struct S { int warpSize; };\nint f(S s, hipDeviceProp_t* p) { return s.warpSize + warp32::size; }",
        ),
        (
            "float f() { float a, umin; return umin + umax(1, 2); }",
            "float f() { float a, umin; return umin + ported::umax(1, 2); }",
        ),
        # Warps
        ("return ::warpSize + (*p).warpSize;", "return ::warp32::size + warp32::size;"),
        (
            "cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 0);",
            "warp32::deviceGetAttribute(&n, hipDeviceAttributeWarpSize, 0);",
        ),
        (
            "n = at::cuda::warp_size() + at::cuda::getCurrentDeviceProperties()->warpSize;",
            "n = warp32::size + warp32::size;",
        ),
        (
            "cub::WarpReduce<P<a, b>> r; cub::WarpScan<int, 8> s; cub::LaneId();",
            "hipcub::WarpReduce<P<a, b>, 32> r; hipcub::WarpScan<int, 8> s; warp32::lane();",
        ),
        (
            "using namespace cub; WarpLoad<int, 4> l;",
            "using namespace hipcub; WarpLoad<int, 4, hipcub::WARP_LOAD_DIRECT, 32> l;",
        ),
        (
            "thrust::cuda::par.on(s); cuda::std::plus<>(); at::cuda::f();",
            "thrust::hip::par.on(s); std::plus<>(); at::cuda::f();",
        ),
        # Signatures
        ("cudaFuncSetAttribute(k<a, b>, attribute, 1);", "hipFuncSetAttribute((const void*)k<a, b>, attribute, 1);"),
        (
            "cudaGraphInstantiate(&e, g); cudaGraphInstantiate(&e, g, 0, 0, 0);",
            "hipGraphInstantiateWithFlags(&e, g, 0); hipGraphInstantiate(&e, g, 0, 0, 0);",
        ),
        ("cudaEventCreate(&e, cudaEventDisableTiming);", "hipEventCreateWithFlags(&e, hipEventDisableTiming);"),
        (
            "cudaMemcpyToSymbolAsync(s, p, warpSize);",
            "hipMemcpyToSymbolAsync(s, p, warp32::size, 0, hipMemcpyHostToDevice);",
        ),
        (
            "__launch_bounds__(128, 6) __launch_bounds__(N + 1, B) __launch_bounds__(64)",
            "__launch_bounds__(128, 3) __launch_bounds__(N + 1, ((N + 1) * (B) + 255) / 256) __launch_bounds__(64)",
        ),
        (
            "void ok(cudaError_t e) {}\nstatic void ok(CUresult e) { f(); }",
            "void ok(hipError_t e) {}\n/* `ok` for the runtime's errors takes the driver's too. */",
        ),
        ("__launch_bounds__(Tile<A, B>::THREADS)", "__launch_bounds__((Tile<A, B>::THREADS))"),
        # Tests of the compiler
        (
            "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600 || CUDART_VERSION < 1\n#endif",
            "#if defined(__HIP_DEVICE_COMPILE__) && PORTED_CUDA_ARCH < 600 || PORTED_CUDA_VERSION < 1\n#endif",
        ),
        ("auto how = cub::BLOCK_LOAD_WARP_TRANSPOSE;", "auto how = hipcub::BLOCK_LOAD_TRANSPOSE;"),
        ("#ifdef __CUDACC__\ncudaFree(p);\n#endif", "#ifdef __HIPCC__\nhipFree(p);\n#endif"),
        # Assembly
        (
            'asm("mov.b32 %0, %1;" : "=r"(a[i]) : "f"(x + warpSize));',
            "a[i] = uint32_t(__float_as_uint(x + warp32::size));",
        ),
        (
            'asm volatile("red.release.gpu.global.add.s32 [%0+4], 1;" :: "l"(p));',
            "do {\n  __threadfence();\n  atomicAdd((int32_t*)((char*)p + 4), (int32_t)1);\n} while (0);",
        ),
        ('asm volatile("" : "+f"(x));', 'asm volatile("" ::: "memory");'),
    ],
)
def test_rewrites(cuda, hip):
    assert body(cuda) == hip


@pytest.mark.parametrize(
    "text",
    [
        'const char* cudaNote = "cudaMalloc <<<x>>>";  // cudaFree',
        "x.cudaMalloc(); mine::__shfl_sync(1);",
        "#define warpSize 32\nint n = warpSize;",
        "#ifdef __HIP_PLATFORM_AMD__\nint n = warpSize;\n#else\nint n = cudaSuccess;\n#endif",
        'asm volatile("rdtsc" : "=a"(low)); asm volatile("" ::: "memory");',
        "#ifndef __HIPCC__\nint n = cudaSuccess;\n#else\nint n = warpSize;\n#endif",
        "namespace cuda { int f(); }\nint n = cuda::f();",
    ],
)
def test_what_stays(text):
    assert body(text) == text


@pytest.mark.parametrize(
    ("cuda", "hip"),
    [
        (
            "bool f(float x) { return isnan(x); }",
            "#include <hip/hip_runtime.h>\n#include <math.h>\n\nbool f(float x) { return isnan(x); }",
        ),
        (
            "#ifndef N\n#define N 1\n#endif\n#if N\n#endif\n",
            "#include <hip/hip_runtime.h>\n#ifndef N\n#define N 1\n#endif\n#if N\n#endif\n",
        ),
        ("// Top.\n\n// Adds.\nvoid f();\n", "// Top.\n\n#include <hip/hip_runtime.h>\n\n// Adds.\nvoid f();\n"),
        (
            "#include <cstdio>\n#include <cuda.h>\n#include <cuda_runtime.h>\nint a;",
            "#include <cstdio>\n#include <hip/hip_runtime.h>\nint a;",
        ),
        (
            "#ifndef G\n#define G\n#include <cublas_v2.h>\nhalf h;\n#endif\n",
            '#ifndef G\n#define G\n#include <hip/hip_runtime.h>\n#include "hip_support/half_operators.h"\n'
            "#include <hip/hip_fp16.h>\n#define HIPBLAS_V2\n"
            "#define HIPBLAS_USE_HIP_HALF\n#include <hipblas/hipblas.h>\nhalf h;\n#endif\n",
        ),
        (
            "#include <cooperative_groups.h>\nvoid f() { cooperative_groups::this_grid().sync(); }",
            "#include <hip/hip_runtime.h>\n#include <hip/hip_cooperative_groups.h>\n"
            "void f() { cooperative_groups::this_grid().sync(); }",
        ),
    ],
)
def test_includes(cuda, hip):
    assert port(cuda)[0].main.text == hip


@pytest.mark.parametrize(
    ("line", "code", "advice"),
    [
        ("cudaGraphConditionalHandleCreate(&h);", "unportable", "on the host"),
        ("cudaMemcpy3DPeer(&p);", "unportable", "`hipMemcpyPeer`"),
        ("#include <cudnn.h>", "unportable", "MIOpen"),
        ('asm("wgmma.fence.sync.aligned;");', "unportable", "rocWMMA"),
        ('asm("bar.sync 1, 64;");', "unportable", "one barrier"),
        ('asm("add.sat.s32 %0, %0, 1;" : "+r"(x));', "unportable", "add.sat.s32"),
        ('asm("ld.global" HINT ".u32 %0, [%1];" : "=r"(x) : "l"(p));', "unportable", "macro"),
        ("__global__ void k() { child<<<1, 1>>>(); }", "unportable", "from the host"),
        ("x = tex2DLod<float>(t, 0, 0, 1);", "unportable", "no texture unit"),
        ("cuda::latch done;", "unportable", "libcu++"),
        ("__nv_fp8_e4m3 small;", "fp8-format", "FNUZ"),
        ("curandState state;", "other-random-numbers", "same seed"),
        ("wmma::fragment<wmma::matrix_a, 8, 8, 4, double> a;", "no-matrix-cores", "plain arithmetic"),
        ("#if __CUDA_ARCH__ >= 1000\nx = 1;\n#endif", "compiled-out", "sm_90"),
    ],
)
def test_findings(line, code, advice):
    (finding,) = port(f"int a;\n{line}\n")[1]
    assert (finding.span.line, finding.code, finding.severity) == (
        2,
        code,
        "error" if code == "unportable" else "warning",
    )
    assert advice in finding.message


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [("int f(int a) { return min(a, 4); }", False), ("unsigned int b; int f(int a) { return min(a, b); }", True)],
)
def test_min_of_two_types(text, is_needed):
    assert ("mixed_min_max.h" in port(text)[0].main.text) == is_needed


def test_code_that_is_never_compiled_is_no_fault():
    text = "#ifdef _WIN32\ncudaWGLGetDevice(&d);\n#endif\n#if CUDART_VERSION < 9000\ncudaGLSetGLDevice(0);\n#endif"
    assert [(each.span.line, each.code, each.severity) for each in port(text)[1]] == [(1, "unchecked", "info")]


@pytest.mark.parametrize(
    ("test", "first", "second", "ported_test"),
    [
        ("__CUDA_ARCH__ >= 900", 'asm("wgmma.x;");', "y = 1;", "!defined(__HIPCC__) && (PORTED_CUDA_ARCH >= 900)"),
        ("__CUDA_ARCH__ < 800", "y = 1;", 'asm("wgmma.x;");', "defined(__HIPCC__) || (PORTED_CUDA_ARCH < 800)"),
    ],
)
def test_a_fallback_is_taken_in_place_of_what_cannot_be_ported(test, first, second, ported_test):
    ported, (finding,) = port(f"#if {test}\n{first}\n#else\n{second}\n#endif\n")
    assert f"#if {ported_test}\n" in ported.main.text and finding.code == "fallback-taken"


def test_giving_up_is_no_fallback():
    (finding,) = port('#if __CUDA_ARCH__ >= 900\nasm("wgmma.x;");\n#else\nassert(x == 0);\n#endif\n')[1]
    assert (finding.code, finding.span.line) == ("unportable", 2)


def test_textures_stay_in_hardware_where_there_is_some():
    assert body("x = tex2D<float>(t, 0, 0);", chip=CHIPS["rx7900"]) == "x = tex2D<float>(t, 0, 0);"


@pytest.mark.parametrize("path", EVERY_CASE, ids=lambda path: path.stem)
def test_port(path, hip_snapshot):
    assert port(path.read_text())[0].main.text == hip_snapshot


@pytest.mark.parametrize("path", EVERY_CASE, ids=lambda path: path.stem)
def test_a_port_is_final(path):
    ported, _ = port(path.read_text())
    assert port(ported.main.text)[0].main.text == ported.main.text
    assert "wavefront-width" not in {finding.code for finding in analyze(ported, MI300X)}


@given(data=st.data())
def test_half_typed_code_is_no_crash(data):
    text = data.draw(st.sampled_from(EVERY_CASE)).read_text()
    start = data.draw(st.integers(0, len(text)))
    assert (
        "#include <hip/hip_runtime.h>"
        in port(text[:start] + text[start + data.draw(st.integers(1, 2000)) :])[0].main.text
    )


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('void f() { nvtxDomainCreateW(s, "work"); }', ["nvtxDomainCreateW"]),
        ("int order = __NV_E8M0_FUTURE;", ["__NV_E8M0_FUTURE"]),
        ("void f() { cudaBrandNewCall(1); }", ["cudaBrandNewCall"]),
        ("#define NVTX_RANGE(x) x\nFoo* cudaMine(int);\nvoid f() { NVTX_RANGE(cudaMine(1)); }", []),
        ('#include "elsewhere.h"\nvoid f() { cudaCheck(1); }', []),
    ],
)
def test_a_name_of_nvidias_that_no_table_has_is_reported(text, left):
    assert [finding.message.split("`")[1] for finding in port(text)[1]] == left


SPIN = "while (atomicCAS(m, 0, 1) != 0);"


@pytest.mark.parametrize(
    ("helper", "statement", "hangs"),
    [
        ("", SPIN, True),
        (SPIN, "lock(m);", True),
        ("", f"if (threadIdx.x == 0) {{ {SPIN} }}", False),
        ("", f"if (!threadIdx.x) {SPIN}", False),
        (SPIN, "if (threadIdx.x == 0) lock(m);", False),
        ("", "while (atomicCAS(m, old, old + 1) != old) old = *m;", False),
    ],
)
def test_a_lock_that_would_hang_a_wavefront_is_refused(helper, statement, hangs):
    findings = port(f"__device__ void lock(int* m) {{ {helper} }}\n__global__ void k(int* m) {{ {statement} }}")[1]
    assert [finding.code for finding in findings] == ["unportable"] * hangs


@pytest.mark.parametrize(("chip", "codes"), [("mi300x", ["fp8-format"]), ("mi355x", [])])
def test_fp8_is_remarked_on_only_where_the_chip_has_other_formats(chip, codes):
    assert [finding.code for finding in port("__nv_fp8_e4m3 x;", CHIPS[chip])[1]] == codes
