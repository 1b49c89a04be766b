"""The emulator's headers and compiled runtime for one dialect and one compiler, made once and kept in the cache."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from backends.emulator.dialects import dialect_defines, files_for, own_files
from backends.toolchains.host import HostCompiler
from backends.worker.context import Context
from lanewise.errors import Unavailable


@dataclass(frozen=True)
class Kit:
    include: Path
    objects: tuple[Path, ...]


def prepare(compiler: HostCompiler, dialect: str, context: Context) -> Kit:
    """The core is the same for both dialects, and the API differs in its names."""
    core_files = {name: text for name, text in own_files().items() if _is_core(name)}
    with ThreadPoolExecutor() as pool:
        core = pool.submit(_compiled, compiler, "runtime", core_files, ["-O2"], context)
        api = _compiled(compiler, "api", files_for(dialect), ["-O1", *_defines(dialect)], context)
    return Kit(api / "include", (core.result() / "all.o", api / "all.o"))


def prelude(compiler: HostCompiler, headers: Sequence[str], options: Sequence[str], context: Context) -> Path:
    """One header for `headers`, precompiled by g++, since reading them is most of the work on a small program.

    Where a program's own macros would change their meaning, g++ goes back to the text. clang would refuse instead.
    """

    def build(folder: Path) -> None:
        folder.mkdir()
        (folder / "prelude.h").write_text("".join(f"#include <{name}>\n" for name in headers), encoding="utf-8")
        if compiler.name == "g++":
            _run(compiler, [*options, "-x", "c++-header", "-c", "prelude.h", "-o", "prelude.h.gch"], folder)

    return _cached(context, (compiler, headers, options), build) / "prelude.h"


def _is_core(name: str) -> bool:
    return name.startswith("runtime/") or name.endswith(("/core.h", "/narrow.h"))


def _defines(dialect: str) -> list[str]:
    return [f"-D{define}" for define in dialect_defines(dialect)]


def _compiled(compiler: HostCompiler, part: str, files: dict[str, str], options: list[str], context: Context) -> Path:
    def build(folder: Path) -> None:
        context.progress("Building the emulator, once")
        # As one file, the standard headers are read once and the hooks are inlined.
        whole = "".join(
            f'#include "{name}"\n' for name in files if name.startswith(f"{part}/") and name.endswith(".cpp")
        )
        for name, text in {**files, "all.cpp": whole}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        plain = ["-std=c++17", "-fPIE", "-pthread", "-w", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-Iinclude"]
        _run(compiler, [*plain, *options, "-c", "all.cpp", "-o", "all.o"], folder)

    return _cached(context, (compiler, files, options), build)


def _run(compiler: HostCompiler, arguments: list[str], folder: Path) -> None:
    succeeded, log = compiler.run(arguments, folder)
    if not succeeded:
        raise Unavailable(f"{compiler} cannot build the emulator. Name another in CXX. It said:\n{log[:1000]}")


def _cached(context: Context, key: object, build: Callable[[Path], None]) -> Path:
    """Jobs that want the same entry wait for the one that builds it."""
    entry = context.cache / "emulator" / hashlib.sha256(repr(key).encode()).hexdigest()[:20]
    if not entry.exists():
        entry.parent.mkdir(parents=True, exist_ok=True)
        with entry.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not entry.exists():
                draft = entry.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                build(draft)
                draft.rename(entry)
    return entry
