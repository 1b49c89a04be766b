"""The emulator's headers as each vendor names them. They are written once, with CUDA's names."""

import re
from pathlib import Path

from lanewise.chips import Gpu

HOME = Path(__file__).parent

_TO_HIP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\bcudaDeviceProp\b", "hipDeviceProp_t"),
        (r"\bcudaDevAttr", "hipDeviceAttribute"),
        (r"\bcudaErrorMemoryAllocation\b", "hipErrorOutOfMemory"),
        (r"(?<![A-Za-z])cuda(?=[A-Z])", "hip"),
        (r"\bCUDA_(?=R_)", "HIP_"),
        (r"\bCUDART_(?=\w+_B?FP?16)", "HIPRT_"),
        (r"\bCUDART_(?!CB|VERSION)", "HIP_"),
        (r"\b__nv_bfloat", "__hip_bfloat"),
        (r"\bcu(?=blas|rand|fft|sparse|solver)", "hip"),
        (r"\bCU(?=BLAS_|RAND_|FFT_|SPARSE_|SOLVER_)", "HIP"),
        (r"\bcub\b(?!\.h)", "hipcub"),
    )
]

_CUB_HEADERS = (
    *(f"block/block_{name}" for name in ("reduce", "scan", "load", "store", "exchange", "radix_sort")),
    *("warp/warp_reduce", "warp/warp_scan", "thread/thread_operators", "util_type", "util_ptx"),
)
# libcu++ offers each as `cuda/std/NAME`.
_STANDARD_HEADERS = "array atomic cassert cfloat climits cmath cstddef cstdint functional limits tuple type_traits"
_STANDARD_HEADERS += " complex utility"

# Each of the emulator's headers, and the vendor's that it stands for.
_HEADERS = {
    "cuda": {
        "runtime.h": "cuda.h cuda_runtime.h cuda_runtime_api.h cuda_profiler_api.h device_launch_parameters.h "
        "device_functions.h device_atomic_functions.h driver_types.h driver_functions.h vector_types.h "
        "vector_functions.h builtin_types.h channel_descriptor.h math_functions.h library_types.h texture_types.h "
        "cuda_device_runtime_api.h",
        "halves.h": "cuda_fp16.h cuda_bf16.h",
        "math_constants.h": "math_constants.h",
        "groups.h": "cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h "
        "cooperative_groups/memcpy_async.h",
        "blas.h": "cublas.h cublas_v2.h cublas_api.h cublasLt.h",
        "complex.h": "cuComplex.h",
        "wmma.h": "mma.h",
        "cub_blocks.h": "cub/cub.cuh " + " ".join(f"cub/{name}.cuh" for name in _CUB_HEADERS),
        "standard.h": "cuda/atomic cuda/barrier cuda/functional cuda/pipeline cuda_pipeline.h "
        "cuda_pipeline_primitives.h",
        "libraries.h": "cudnn.h cusparse.h cusolverDn.h cufft.h curand.h curand_kernel.h nvToolsExt.h "
        "nvtx3/nvToolsExt.h",
    },
    "hip": {
        "runtime.h": "hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_vector_types.h hip/hip_common.h hip/hip_ext.h "
        "hip/hip_version.h hip/device_functions.h hip/driver_types.h hip/math_functions.h hip/library_types.h "
        "hip/channel_descriptor.h hip/texture_types.h hip/hip_texture_types.h hip/hip_profile.h",
        "halves.h": "hip/hip_fp16.h hip/hip_bf16.h hip/hip_bfloat16.h",
        "math_constants.h": "hip/hip_math_constants.h",
        "groups.h": "hip/hip_cooperative_groups.h",
        "complex.h": "hip/hip_complex.h",
        "blas.h": "hipblas.h hipblas/hipblas.h hipblaslt/hipblaslt.h",
        "cub_blocks.h": "hipcub/hipcub.hpp " + " ".join(f"hipcub/{name}.hpp" for name in _CUB_HEADERS),
        "libraries.h": "hipsparse/hipsparse.h hipsolver/hipsolver.h hipfft/hipfft.h hiprand/hiprand.h "
        "hiprand/hiprand_kernel.h roctracer/roctx.h",
    },
}


def own_files() -> dict[str, str]:
    """The emulator's C++, by its path under this folder."""
    paths = sorted(path for pattern in ("*.h", "*.cpp") for path in HOME.rglob(pattern))
    return {path.relative_to(HOME).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def files_for(dialect: str) -> dict[str, str]:
    files = own_files()
    if dialect == "hip":
        for pattern, replacement in _TO_HIP:
            files = {name: pattern.sub(replacement, text) for name, text in files.items()}
    for own, names in _HEADERS[dialect].items():
        files |= {f"include/{name}": f"#include <lanewise/{own}>\n" for name in names.split()}
    if dialect == "cuda":
        for name in _STANDARD_HEADERS.split():
            files[f"include/cuda/std/{name}"] = f"#include <lanewise/standard.h>\n#include <{name}>\n"
    return files


def dialect_defines(dialect: str) -> list[str]:
    return ["LANEWISE_HIP", "__HIP_PLATFORM_AMD__"] if dialect == "hip" else []


def device_defines(chip: Gpu) -> list[str]:
    """What the chip's real compiler defines in a file that holds device code."""
    own = ["LANEWISE_DEVICE_FILE", f"LANEWISE_LANES={chip.lanes}"]
    if chip.dialect == "cuda":
        versions = ["__CUDACC_VER_MAJOR__=13", "__CUDACC_VER_MINOR__=0", "__CUDACC_EXTENDED_LAMBDA__"]
        arch = 10 * chip.capability
        return [*own, "__CUDACC__", "__NVCC__", f"__CUDA_ARCH__={arch}", f"__CUDA_ARCH_LIST__={arch}", *versions]
    family = f"__GFX{chip.capability // 10}__"
    widths = [f"__AMDGCN_WAVEFRONT_SIZE{end}={chip.lanes}" for end in ("", "__")]
    compiler = ["__HIPCC__", "__HIP__", "__HIP_DEVICE_COMPILE__", "__AMDGCN__", "__AMDGPU__"]
    return [*own, *compiler, f"__{chip.arch}__", family, *widths]
