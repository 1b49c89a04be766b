"""The C++ compiler that builds programs for the emulator: g++ or clang++."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from backends.toolchains.places import find_tool
from backends.toolchains.probing import answer
from lanewise.errors import Unavailable

# The first to have `__builtin_bit_cast`, and hooks that tell volatile accesses from others.
_OLDEST = {"g++": 11, "clang++": 13}


@dataclass(frozen=True)
class HostCompiler:
    name: str
    path: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def hook_options(self) -> tuple[str, ...]:
        """Make each access to memory call a hook, and keep like calls apart so that each has its own line."""
        if self.name == "g++":
            hooks = ("--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0")
            # Scalar replacement would move a kernel's loads out to its caller, which has no hooks.
            return ("-fsanitize=thread", *hooks, "-fno-ipa-sra", "-fno-crossjumping", "-fno-tree-tail-merge")
        settings = (
            "-tsan-distinguish-volatile",
            "-tsan-instrument-read-before-write",
            "-tsan-instrument-func-entry-exit=0",
            "-sink-common-insts=false",
            "-hoist-common-insts=false",
            "-enable-tail-merge=false",
        )
        return ("-fsanitize=thread", *(word for setting in settings for word in ("-mllvm", setting)))

    @property
    def faithful_options(self) -> tuple[str, ...]:
        """Optimize, but neither split an access in the source nor copy it into several branches."""
        return ("-Og",) if self.name == "g++" else ("-O1", "-mllvm", "-jump-threading-threshold=0")

    @property
    def lenient_options(self) -> tuple[str, ...]:
        """Take what nvcc only warns of."""
        if self.name == "g++":
            return ("-fpermissive", "-Wno-narrowing", "-fno-diagnostics-show-caret", "-fmax-errors=50")
        return (
            "-Wno-c++11-narrowing",
            "-Wno-register",
            "-fno-caret-diagnostics",
            "-fno-vectorize",
            "-fno-slp-vectorize",
        )

    @property
    def link_options(self) -> tuple[str, ...]:
        return ("-pthread",) if sys.platform == "darwin" else ("-pthread", "-pie", "-ldl")

    def run(self, arguments: Sequence[str], folder: Path) -> tuple[bool, str]:
        """Whether it succeeded, and all that it printed."""
        done = subprocess.run(
            [self.path, *arguments],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},
        )
        return done.returncode == 0, done.stdout.decode(errors="replace")


def find() -> HostCompiler:
    for path in _candidates():
        macros = dict(re.findall(r"#define (\w+) (\d+)\n", answer(path, "-x", "c++", "-dM", "-E", os.devnull) or ""))
        is_clang = "__clang__" in macros
        name = "clang++" if is_clang else "g++"
        keys = ("__clang_major__", "__clang_minor__") if is_clang else ("__GNUC__", "__GNUC_MINOR__")
        major, minor = (int(macros.get(key, 0)) for key in keys)
        if major >= _OLDEST[name]:
            return HostCompiler(name, path, f"{major}.{minor}")
    raise Unavailable(
        f"The emulator needs g++ {_OLDEST['g++']} or clang++ {_OLDEST['clang++']}, or later, and found neither. "
        "Install one (`apt install g++`, `xcode-select --install`), or name it in CXX."
    )


def _candidates() -> Iterator[str]:
    for name in (os.environ.get("CXX"), "g++", "clang++", "c++"):
        if name and (path := shutil.which(name)):
            yield path
    if installed := find_tool("llvm/bin/clang++"):
        yield str(installed)
