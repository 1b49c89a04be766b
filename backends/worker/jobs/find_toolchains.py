from backends.toolchains import hip, host, nvcc, profilers
from backends.toolchains.probing import probe
from backends.worker.context import Context
from lanewise.jobs.probe import FindToolchains, Probed


def run(job: FindToolchains, context: Context) -> tuple[Probed, ...]:
    return (
        probe("c++", "runs CUDA and HIP in the emulator", host.find),
        probe("nvcc", "compiles CUDA", nvcc.find),
        probe("hip", "compiles HIP", hip.find),
        probe("ncu", "profiles on an NVIDIA GPU", profilers.find_ncu),
        probe("rocprofv3", "profiles on an AMD GPU", profilers.find_rocprof),
    )
