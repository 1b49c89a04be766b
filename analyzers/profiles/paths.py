"""Which of the user's files a report's path means, and which line, when the report is from another machine or day."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from lanewise.sources import Source

_LIBRARY = re.compile(r"/(?:site|dist)-packages/|^/(?:usr|opt)/(?:.*/)?include/")
_LEAST_TEXTS = 3
"""The lines that it takes to know a file by its text."""


def match_files(texts: Mapping[Path, Mapping[int, str]], sources: Sequence[Source]) -> dict[Path, Source]:
    """`texts` has every path of the report, with the lines that it quotes. A source goes with the path that ends most
    like its own, and with none if two are as good. A file that was renamed is known by its text."""
    scores = {(path, source.path): _likeness(path, source.path) for path in texts for source in sources}
    matched: dict[Path, Source] = {}
    for path in texts:
        ranked = sorted(sources, key=lambda source: -scores[path, source.path])
        best = [scores[path, source.path] for source in ranked[:2]]
        if best and best[0] and best[0] not in best[1:]:
            rivals = (other for other in texts if scores[other, ranked[0].path] >= best[0])
            if all(_is_spelling_of(path, other) for other in rivals):
                matched[path] = ranked[0]
    for path, quoted in texts.items():
        if path not in matched and len(quoted) >= _LEAST_TEXTS and not _LIBRARY.search(_plain(path)):
            alike = [source for source in sources if source not in matched.values() and _has_most(source, quoted)]
            matched |= {path: alike[0]} if len(alike) == 1 else {}
    return matched


def match_lines(quoted: Mapping[int, str], source: Source) -> dict[int, int | None]:
    """Where each quoted line is now, or None if it has changed. Of several like it, it is the one that moved as the
    nearest unmistakable line did."""
    places: dict[str, list[int]] = {}
    for number, text in enumerate(source.text.split("\n"), 1):
        places.setdefault(_squeezed(text), []).append(number)
    candidates = {line: places.get(_squeezed(text), []) for line, text in quoted.items()}
    repeats = Counter(map(_squeezed, quoted.values()))
    sure = {line: now[0] for line, now in candidates.items() if len(now) == repeats[_squeezed(quoted[line])] == 1}

    def moved(line: int) -> int | None:
        anchor = min(sure, key=lambda other: abs(other - line), default=None)
        expected = line if anchor is None else line + sure[anchor] - anchor
        return min(candidates[line], key=lambda now: abs(now - expected), default=None)

    return {line: moved(line) for line in quoted}


def _squeezed(text: str) -> str:
    """A comment at its end, such as one that silences a finding, does not change a line."""
    return "".join(text.partition("//")[0].split())


def _has_most(source: Source, quoted: Mapping[int, str]) -> bool:
    own = set(map(_squeezed, source.text.split("\n")))
    return sum(_squeezed(text) in own for text in quoted.values()) >= 0.8 * len(quoted)


def _plain(path: Path) -> str:
    return str(path).replace("\\", "/")


def _parts(path: Path) -> list[str]:
    parts: list[str] = []
    for part in _plain(path).split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return parts


def _common_end(one: Path, other: Path) -> int:
    pairs = list(zip(reversed(_parts(one)), reversed(_parts(other)), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _is_spelling_of(one: Path, other: Path) -> bool:
    return _common_end(one, other) == min(len(_parts(one)), len(_parts(other)))


def _likeness(reported: Path, local: Path) -> int:
    """A library's `reduce.h` is not the user's."""
    count = _common_end(reported, local)
    return 0 if count == 1 and _LIBRARY.search(_plain(reported)) else count
