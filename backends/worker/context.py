"""What a running job may use."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Context:
    tree: Path
    """The user's files are staged under this folder, and nothing else is."""
    scratch: Path
    """The job's own folder, removed when it ends."""
    cache: Path
    """Kept between jobs and shared by concurrent ones, so write entries under another name and rename them."""
    progress: Callable[[str], None]
    is_local: bool = False

    def working_folder(self, source: Path) -> Path:
        """Where a program that is run for its own sake starts. It is the real folder if that is here, so that what
        the program writes outlives the job."""
        real = Path("/", source.parent.relative_to(self.tree))
        return real if self.is_local and real.is_dir() else source.parent
