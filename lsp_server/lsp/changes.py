"""Where two versions of a text differ."""

from collections.abc import Sequence


def common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many lines they share at the start, and how many of the rest at the end."""
    head = _in_common(old, new)
    return head, _in_common(old[head:][::-1], new[head:][::-1])


def _in_common(old: Sequence[str], new: Sequence[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
