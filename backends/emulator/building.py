"""Compiles a rewritten program and links it with the emulator."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backends.emulator import refusals
from backends.emulator.dialects import device_defines, dialect_defines
from backends.emulator.kit import prelude, prepare
from backends.toolchains.host import HostCompiler
from backends.worker.context import Context
from lanewise.jobs.emulation import Emulate
from lanewise.sources import PLAIN_CPP_SUFFIXES, Source

# Device code counts on wrapping integers and on casts between pointer types, and gets no fused operations unasked.
_OPTIONS = ("-g1", "-w", "-fPIE", "-pthread", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno")
_CXX_OPTIONS = ("-fno-builtin-printf", "-U_FORTIFY_SOURCE")
_DEVICE_CODE = re.compile(r"\b__global__\b|::lanewise::[cC]hevrons")
_OPENMP = re.compile(r"^\s*#\s*include\s*<omp\.h>", re.MULTILINE)
# Each round of stand-ins can uncover more names.
_MAX_ROUNDS = 4


class Builder:
    def __init__(self, job: Emulate, compiler: HostCompiler, context: Context) -> None:
        self.program, self.chip, self.counting = job.program, job.chip, job.counting
        self.compiler, self.context = compiler, context
        self.kit = prepare(compiler, job.chip.dialect, context)
        self.openmp = ["-fopenmp"] if any(_OPENMP.search(source.text) for source in job.program.sources) else []

    def build(self, executable: Path) -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(self._compile, range(len(self.program.units))))
        inputs = [str(path) for path in (*objects, *self.kit.objects)]
        options = [*self.compiler.link_options, *self.openmp]
        succeeded, log = self.compiler.run([*inputs, *options, "-o", str(executable)], self.context.scratch)
        if not succeeded:
            raise refusals.of_linker(log, self.program.main.path)

    def _compile(self, number: int) -> Path:
        """What a vendor's library declares and the emulator does not gets a stand-in, which fails only if it runs."""
        unit, folder = self.program.units[number], self.context.scratch / f"unit-{number}"
        folder.mkdir()
        stand_ins = refusals.StandIns(folder, self.kit.include)
        for _ in range(_MAX_ROUNDS):
            command = [*self._options(unit), *stand_ins.options(), "-c", str(unit.path), "-o", "unit.o"]
            succeeded, log = self.compiler.run(command, folder)
            if succeeded:
                return folder / "unit.o"
            if not stand_ins.learn_from(log, self.program):
                break
        raise stand_ins.refusal(log, self.program)

    def _options(self, unit: Source) -> list[str]:
        defines, headers = dialect_defines(self.chip.dialect), ["lanewise/rewritten.h"]
        if unit.path.suffix == ".c":
            own, headers = ["-x", "c", "-O2"], []
        elif self._holds_device_code(unit):
            defines += device_defines(self.chip)
            headers.append("lanewise/runtime.h")
            level = self.compiler.faithful_options if self.counting else ("-O2",)
            own = [*self._cxx(), *level, *self.compiler.hook_options]
        else:
            own = [*self._cxx(), "-O2"]
        ours = [*_OPTIONS, *own, *self.openmp, f"-I{self.kit.include}", *(f"-D{each}" for each in defines)]
        if headers:
            ours += ["-include", str(prelude(self.compiler, headers, ours, self.context))]
        return [
            *ours,
            f"-ffile-prefix-map={self.context.tree}/=/",
            *(f"-I{folder}" for folder in self.program.flags.include_dirs),
            *(f"-D{each}" for each in self.program.flags.defines),
        ]

    def _cxx(self) -> list[str]:
        # The emulator's headers need C++17. The GNU dialect of it has the extensions that nvcc takes.
        version = self.program.flags.standard.rpartition("+")[2]
        standard = "17" if version in ("98", "03", "0x", "11", "1y", "14") else version
        return ["-x", "c++", f"-std=gnu++{standard}", *_CXX_OPTIONS, *self.compiler.lenient_options]

    def _holds_device_code(self, unit: Source) -> bool:
        """nvcc leaves a .cpp file to the host compiler, and hipcc does not."""
        is_plain = unit.path.suffix in PLAIN_CPP_SUFFIXES and self.chip.dialect == "cuda"
        return not is_plain or bool(_DEVICE_CODE.search(unit.text))
