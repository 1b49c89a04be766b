"""The macros that compilers and vendors' headers define, as far as people's code tests them."""

from lanewise.chips import Gpu

CUDA_VERSION = 13000
DEFAULT_CUDA_ARCH = 900

_HOST = ("__cplusplus=201703L", "__linux__", "__unix__", "__GNUC__=12", "__LP64__", "__x86_64__")
_HEADER_MACROS = {
    "cuda.h": ("__cuda_cuda_h__", f"CUDA_VERSION={CUDA_VERSION}"),
    "cuda_fp16.h": ("__CUDA_FP16_H__",),
    "cuda_bf16.h": ("__CUDA_BF16_H__",),
    "cublas_v2.h": ("CUBLAS_API_H_", "CUBLAS_V2_H_"),
    "curand.h": ("CURAND_H_",),
    "curand_kernel.h": ("CURAND_H_", "CURAND_KERNEL_H_"),
    "cufft.h": ("_CUFFT_H_",),
    "cusparse.h": ("CUSPARSEAPI", "CUSPARSE_H_"),
    "cusolverDn.h": ("CUSOLVER_COMMON_H_",),
}


def cuda_arch(chip: Gpu) -> int:
    """`__CUDA_ARCH__`. CUDA that is looked at for an AMD chip is read as the default CUDA target would read it."""
    return chip.capability * 10 if chip.dialect == "cuda" else DEFAULT_CUDA_ARCH


def cuda_macros(arch: int | None) -> tuple[str, ...]:
    """nvcc's, in the device pass for `arch` or else in the host pass."""
    return (
        *_HOST,
        *("__CUDACC__", "__NVCC__", "__CUDA_RUNTIME_H__", "__CUDA_RUNTIME_API_H__", "__DRIVER_TYPES_H__"),
        f"CUDART_VERSION={CUDA_VERSION}",
        f"__CUDACC_VER_MAJOR__={CUDA_VERSION // 1000}",
        f"__CUDACC_VER_MINOR__={CUDA_VERSION % 1000 // 10}",
        *([f"__CUDA_ARCH__={arch}"] if arch else []),
    )


def hip_macros(chip: Gpu) -> tuple[str, ...]:
    """hipcc's, in the device pass."""
    return (
        *_HOST,
        *("__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", "__HIP_DEVICE_COMPILE__", "__AMDGCN__", "__clang__"),
        *("HIP_VERSION=60400000", "HIP_VERSION_MAJOR=6", "HIP_VERSION_MINOR=4"),
        f"__{chip.arch}__",
        # gfx90a is of the family GFX9, and gfx1100 of GFX11.
        f"__{chip.arch[:-2].upper()}__",
        f"__AMDGCN_WAVEFRONT_SIZE={chip.lanes}",
        f"__AMDGCN_WAVEFRONT_SIZE__={chip.lanes}",
    )


def header_macros(header: str) -> tuple[str, ...]:
    return _HEADER_MACROS.get(header, ())
