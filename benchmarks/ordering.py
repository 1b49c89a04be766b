import re
from pathlib import Path


def in_natural_order(path: Path) -> str:
    """A key that sorts task 9 before task 10."""
    return re.sub(r"\d+", lambda number: number.group().zfill(9), str(path))
