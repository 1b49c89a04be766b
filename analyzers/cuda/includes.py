"""Which file an `#include` names, and which library a header belongs to."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from analyzers.cuda.caching import per_file
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import Source

# Comments and strings are matched too, so that an include inside one is passed over. This is far quicker than lexing.
_INCLUDE = re.compile(
    r"""^[ \t]*\#[ \t]*include[ \t]*(<[^>\n]+>|"[^"\n]+")|/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:[^"\\\n]|\\.)*" """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Library:
    name: str
    headers: str
    """A pattern for the names that its headers are included by."""
    links: tuple[str, ...] = ()


LIBRARIES = (
    Library("the CUDA driver", r"cuda\.h", ("cuda",)),
    Library("cuBLASLt", r"cublasLt\.h", ("cublasLt",)),
    Library("cuBLAS", r"cublas(_v2|_api|Xt)?\.h", ("cublas",)),
    Library("cuRAND", r"curand\.h", ("curand",)),
    Library("cuRAND", r"curand_kernel\.h"),
    Library("cuFFT", r"cufft(Xt)?\.h", ("cufft",)),
    Library("cuSPARSE", r"cusparse(_v2)?\.h", ("cusparse",)),
    Library("cuSOLVER", r"cusolver\w+\.h", ("cusolver",)),
    Library("cuDNN", r"cudnn\w*\.h", ("cudnn",)),
    Library("NCCL", r"nccl\.h", ("nccl",)),
    Library("NVRTC", r"nvrtc\.h", ("nvrtc",)),
    Library("NVTX", r"(nvtx3/)?nvToolsExt\w*\.h"),
    Library("the CUDA profiler API", r"cuda_profiler_api\.h"),
    Library("CUB", r"cub/.*"),
    Library("Thrust", r"thrust/.*"),
    Library("hipBLASLt", r"hipblaslt/.*", ("hipblaslt",)),
    Library("hipBLAS", r"hipblas/.*", ("hipblas",)),
    Library("hipRAND", r"hiprand/.*", ("hiprand",)),
    Library("hipFFT", r"hipfft/.*", ("hipfft",)),
    Library("hipSPARSE", r"hipsparse/.*", ("hipsparse",)),
    Library("hipRTC", r"hip/hiprtc\.h", ("hiprtc",)),
    Library("RCCL", r"rccl/.*", ("rccl",)),
    Library("ROCTX", r"roctracer/.*", ("roctx64",)),
    Library("hipCUB", r"(hipcub|rocprim)/.*"),
    Library("PyTorch", r"(torch|ATen|c10|pybind11)/.*"),
    Library("OpenGL", r"GL/.*", ("GL",)),
    Library("EGL", r"EGL/.*", ("EGL",)),
    Library("MPI", r"mpi\.h", ("mpi",)),
    Library("Boost", r"boost/.*"),
    Library("OpenMP", r"omp\.h"),
)


@per_file
def included_names(source: Source) -> tuple[str, ...]:
    """Each with its quotes or angle brackets, whichever branch of an `#if` it is in."""
    return tuple(filter(None, _INCLUDE.findall(source.through_includes)))


def resolve(name: str, includer: Path, flags: Flags, exists: Callable[[Path], bool]) -> Path | None:
    """`name` has its quotes or angle brackets."""
    folders = (includer.parent, *flags.include_dirs) if name.startswith('"') else flags.include_dirs
    return next(filter(exists, (Path(os.path.normpath(folder / name[1:-1])) for folder in folders)), None)


def library_of(header: str) -> Library | None:
    return next((library for library in LIBRARIES if re.fullmatch(library.headers, header)), None)


def libraries_to_link(program: NativeProgram) -> tuple[str, ...]:
    def links() -> Iterator[str]:
        for source in program.sources:
            for name in included_names(source):
                if library := library_of(name[1:-1]):
                    yield from library.links

    return tuple(dict.fromkeys(links()))
