"""Why the host compiler refused a program: for what the emulator lacks, or for a fault of the program's own."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lanewise.errors import CannotRun, Faulted, Unavailable
from lanewise.findings import Finding
from lanewise.programs import NativeProgram
from lanewise.spans import Span
from lanewise.wording import quoted

_MESSAGE = re.compile(r"^(.+?):(\d+):(?:\d+:)? +(?:(fatal error|error|note): )?(.*)$", re.MULTILINE)
_MISSING_HEADER = re.compile(r"(\S+): No such file or directory|'(\S+)' file not found")
_UNDECLARED = re.compile(
    r"was not declared|has not been declared|does not name a|is not a member of|has no member named|no arguments to"
    r"|undeclared identifier|unknown type name|no member named|no template named|no type named|is not a namespace"
)
_MISTAKE = re.compile(r"^expected|^#error|too (few|many) arguments|No such file|file not found|^stray|^missing term")
_STATIC_ASSERTION = re.compile(r"static.assert")
_QUOTED = re.compile(r"'((?:[\w:]+ )*[\w:]+)[^']*'")
_VENDOR_HEADER = re.compile(
    r"(cu(da|blas|dnn|fft|rand|sparse|solver|tlass|te|b|Complex|pti|file)|nv|nccl|npp|thrust|hip|roc|rccl|miopen|mma\.h|sm_\d)"
)
_VENDOR_NAME = re.compile(
    r"__\w+|(cu|hip|nv|roc|nccl|npp|miopen)[a-z]*[A-Z_]\w*|(CU|HIP|NV|ROC)[A-Z]*_\w+|CU[a-z]\w+|(tex|surf)\w*[123]D\w*"
    r"|(cu|hip)rand|(cub|hipcub|thrust|cuda|nvcuda|cooperative_groups|lanewise|rocprim|rocwmma|cutlass|cute)(::.*)?"
)
_INCLUDE = re.compile(r"^\s*#\s*include\s*<([^>]+)>", re.MULTILINE)
_MAX_FINDINGS = 10
_MAX_NAMED = 3


@dataclass(frozen=True)
class _Error:
    span: Span
    message: str
    is_in_emulator: bool


class StandIns:
    """Empty headers and stopping functions for one unit, in place of a vendor's that the emulator does not have."""

    def __init__(self, folder: Path, own_headers: Path) -> None:
        self._folder = folder
        self._own_headers = own_headers
        self._headers: list[str] = []
        self._functions: list[str] = []

    def options(self) -> list[str]:
        functions = (f'-D{name}(...)=::lanewise::Lacking("`{name}`")' for name in self._functions)
        return ["-idirafter", str(self._folder), *functions]

    def learn_from(self, log: str, program: NativeProgram) -> bool:
        """Whether there is anything new to try."""
        known = len(self._headers) + len(self._functions)
        for error in _errors(log, program):
            missing = _MISSING_HEADER.search(error.message)
            if missing and _VENDOR_HEADER.match(missing[1] or missing[2]):
                # A compiler stops at the first, so the others are taken from the sources.
                self._add_headers([missing[1] or missing[2], *_vendor_includes(program)])
            elif (name := _lacking_name(error.message)) and name not in self._functions and _is_called(name, program):
                self._functions.append(name)
        return len(self._headers) + len(self._functions) > known

    def _add_headers(self, names: list[str]) -> None:
        for name in names:
            if name not in self._headers and ".." not in name and not (self._own_headers / name).exists():
                (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / name).touch()
                self._headers.append(name)

    def refusal(self, log: str, program: NativeProgram) -> Exception:
        errors = list(_errors(log, program))
        if not errors:
            return Unavailable(f"The host compiler could not build the program for the emulator:\n{log[:1000]}")
        first = errors[0]
        where = first.span.brief
        if name := _lacking_name(first.message):
            return Unavailable(f"The emulator lacks `{name}` ({where}).")
        if self._headers or self._functions:
            names = [*(f"<{name}>" for name in self._headers), *(f"`{name}`" for name in self._functions)]
            lacking = ", ".join(names[:_MAX_NAMED])
            return Unavailable(f"The emulator lacks {lacking} ({where}: {first.message}).")
        # The host compiler may refuse what a real one takes, so only plain mistakes are held against the program.
        is_mistake = _MISTAKE.search(first.message) or _UNDECLARED.search(first.message)
        if not _STATIC_ASSERTION.search(first.message) and (first.is_in_emulator or not is_mistake):
            return Unavailable(f"The emulator cannot compile {where}: {first.message}.")
        return Faulted(
            *(Finding(each.span, "compile-error", "error", "emulator", each.message) for each in errors[:_MAX_FINDINGS])
        )


def of_linker(log: str, main: Path) -> Exception:
    missing = list(
        dict.fromkeys(re.findall(r"undefined (?:reference to `|symbol: )([^'\n]+)|\"_?(.+)\", referenced", log))
    )
    names = [first or second for first, second in missing]
    if "main" in names:
        return CannotRun(f"{main} has no `main`. Name the file that has it.")
    if names:
        return Unavailable(
            f"The emulator cannot link {quoted(names[:_MAX_NAMED])}: it is in none of the program's files."
        )
    reason = next((line for line in log.splitlines() if "multiple def" in line or "duplicate sym" in line), log[:500])
    return Faulted(Finding(Span(main), "compile-error", "error", "emulator", f"The program does not link: {reason}"))


def _errors(log: str, program: NativeProgram) -> Iterator[_Error]:
    """An error inside a header is put on the nearest line of the program's own that the log names."""
    own = {str(source.path) for source in program.sources}
    messages = [(os.path.normpath(path), int(line), kind, text) for path, line, kind, text in _MESSAGE.findall(log)]
    for number, (path, _, kind, text) in enumerate(messages):
        if "error" in kind:
            nearby = sorted(range(len(messages)), key=lambda other: abs(other - number))
            place = next((messages[other] for other in nearby if messages[other][0] in own), None)
            span = Span(Path(place[0]), place[1]) if place else Span(program.main.path)
            yield _Error(span, text.partition("; did you mean")[0], "/include/lanewise/" in path)


def _lacking_name(message: str) -> str | None:
    if not _UNDECLARED.search(message):
        return None
    names: list[str] = [name.rpartition(" ")[2] for name in _QUOTED.findall(message)]
    if not any(_VENDOR_NAME.fullmatch(name) for name in names):
        return None
    is_member = len(names) > 1 and re.search("member|in namespace|no t\\w+ named", message)
    if not is_member:
        return names[0]
    return f"{names[0]}::{names[-1]}" if "has no member" in message else f"{names[-1]}::{names[0]}"


def _is_called(name: str, program: NativeProgram) -> bool:
    call = re.compile(rf"\b{re.escape(name)}\s*\(")
    return name.isidentifier() and any(call.search(source.text) for source in program.sources)


def _vendor_includes(program: NativeProgram) -> list[str]:
    names = (name for source in program.sources for name in _INCLUDE.findall(source.text))
    return [name for name in names if _VENDOR_HEADER.match(name)]
