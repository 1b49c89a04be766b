"""The evidence for a port or a candidate, and the verdict that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from lanewise.findings import Finding
from lanewise.sources import Source
from lanewise.timings import Timing

CheckName = Literal["translate", "compile", "emulate", "device", "coverage"]
Result = Literal["passed", "failed", "skipped"]
Status = Literal["verified", "unverified", "failed"]


@dataclass(frozen=True)
class Check:
    name: CheckName
    result: Result
    detail: str


@dataclass(frozen=True)
class Evidence:
    """Checks, the findings that explain them, and notes on what else a reader should know."""

    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    timings: tuple[Timing, ...] = ()

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            tuple(sorted(self.checks + other.checks, key=lambda check: get_args(CheckName).index(check.name))),
            tuple(dict.fromkeys(self.findings + other.findings)),
            self.notes + other.notes,
            self.timings + other.timings,
        )

    def without(self, name: CheckName) -> "Evidence":
        return replace(self, checks=tuple(check for check in self.checks if check.name != name))

    @classmethod
    def passed(cls, name: CheckName, detail: str, findings: Iterable[Finding] = ()) -> "Evidence":
        return cls((Check(name, "passed", detail),), tuple(findings))

    @classmethod
    def failed(cls, name: CheckName, detail: str, findings: Iterable[Finding] = ()) -> "Evidence":
        return cls((Check(name, "failed", detail),), tuple(findings))

    @classmethod
    def skipped(cls, name: CheckName, detail: str, findings: Iterable[Finding] = ()) -> "Evidence":
        return cls((Check(name, "skipped", detail),), tuple(findings))

    def has_passed(self, name: CheckName) -> bool:
        return any(check.name == name and check.result == "passed" for check in self.checks)

    @property
    def status(self) -> Status:
        if any(check.result == "failed" for check in self.checks):
            return "failed"
        ran = self.has_passed("emulate") or self.has_passed("device")
        return "verified" if ran and self.has_passed("compile") and self.has_passed("coverage") else "unverified"


NOTHING_COMPARED = Evidence.skipped("coverage", "Nothing was compared.")


@dataclass(frozen=True)
class Outcome:
    """The answer to `port` or `verify`. `files` has the main result first; a port's are not yet on disk."""

    chip: str
    files: tuple[Source, ...]
    evidence: Evidence

    @property
    def verdict(self) -> str:
        """The status as people see it, which always says where the code ran."""
        if self.evidence.status != "verified":
            return self.evidence.status
        return f"verified on {self.chip}" if self.evidence.has_passed("device") else "verified in the emulator"
