"""The profiles that are on show, as they apply to the text that the user has now."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lanewise.findings import Finding
from lanewise.profiles import Kernel, Profile
from lanewise.sources import Source
from lanewise.spans import Span
from lsp_server.lsp.profiles.following import Follower

Find = Callable[[Path], Source | None]


@dataclass(frozen=True)
class View:
    """A profile as it falls on one file."""

    profile: Profile
    path: Path
    follower: Follower
    stale: frozenset[int]
    """The kernels that have changed, by their place in the profile."""

    def line(self, span: Span | None) -> int | None:
        return self.follower.line(span.line) if span and span.path == self.path else None

    def kernels(self) -> Iterator[tuple[Kernel, bool]]:
        """The costliest first, each with whether it is stale."""
        return ((kernel, number in self.stale) for number, kernel in enumerate(self.profile.kernels))

    def findings(self) -> Iterator[Finding]:
        is_anything_stale = bool(self.stale)
        faults = ((fault, is_anything_stale) for fault in self.profile.faults)
        for finding, is_stale in (
            *faults,
            *((each.finding, each.kernel in self.stale) for each in self.profile.diagnoses),
        ):
            if line := self.line(finding.span):
                span = replace(finding.span, line=line, end_line=line * (finding.span.end_line == finding.span.line))
                moved = replace(finding, span=span, fixes=())
                yield replace(moved, severity="hint", message=f"Stale: {moved.message}") if is_stale else moved


class Profiles:
    """Each file shows the latest profile that touches it."""

    def __init__(self) -> None:
        self._kept: dict[Path, tuple[Profile, dict[Path, Follower]]] = {}

    def __contains__(self, path: Path) -> bool:
        return path in self._kept

    def put(self, profile: Profile, as_profiled: Find) -> set[Path]:
        """Returns the files that it is shown in."""
        spans = [span for kernel in profile.kernels for span in _spans(kernel)] + [
            each.span for each in profile.findings
        ]
        paths = {span.path for span in spans}.difference(profile.reports)
        followers = {path: Follower(source) for path in paths if (source := as_profiled(path))}
        self._kept |= dict.fromkeys(followers, (profile, followers))
        return set(followers)

    def clear(self) -> set[Path]:
        paths, self._kept = set(self._kept), {}
        return paths

    def view(self, path: Path, as_now: Find) -> View | None:
        if path not in self._kept:
            return None
        profile, followers = self._kept[path]
        for each, follower in followers.items():
            follower.catch_up(source.text if (source := as_now(each)) else "")
        stale = frozenset(
            number
            for number, kernel in enumerate(profile.kernels)
            if kernel.is_stale
            or any(
                (own := [span for span in _spans(kernel) if span.path == each]) and follower.has_changed(own)
                for each, follower in followers.items()
            )
        )
        return View(profile, path, followers[path], stale)


def _spans(kernel: Kernel) -> Iterator[Span]:
    yield from kernel.extent
    yield from [kernel.span] if kernel.span else []
    yield from (line.span for line in kernel.lines if line.is_local)
