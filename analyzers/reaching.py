"""All that some names lead to, through what each mentions."""

from collections.abc import Callable, Iterable


def reachable(starts: Iterable[str], mentioned_by: Callable[[str], Iterable[str] | None]) -> set[str]:
    """The starts are among them."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(mentioned_by(waiting.pop()) or ()) - found
        found |= new
        waiting += new
    return found
