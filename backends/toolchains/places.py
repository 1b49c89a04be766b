"""Where toolkits lie, and where `scripts/setup-tools` puts what it installs, so that any copy of Lanewise finds it."""

import os
from pathlib import Path

SYSTEM_TOOLS = Path("/opt/lanewise")


def user_tools() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "lanewise/tools"


def cuda_homes() -> list[str]:
    return [*filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH"))), "/usr/local/cuda"]


def find_tool(relative: str) -> Path | None:
    """The first tools folder's copy of `relative`. `LANEWISE_TOOLS` names the only folder to look in."""
    chosen = os.environ.get("LANEWISE_TOOLS")
    folders = [Path(chosen)] if chosen else [user_tools(), SYSTEM_TOOLS]
    return next((folder / relative for folder in folders if (folder / relative).exists()), None)
