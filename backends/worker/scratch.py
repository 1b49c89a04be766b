"""A worker's private folder. It is locked while the worker lives, so the next one can remove what a killed one left."""

import contextlib
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "lanewise-scratch-"


def claim_scratch() -> Path:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        _remove_if_abandoned(folder)
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    # The lock has its name only once it is held. Where there are no locks, nothing counts as abandoned.
    with contextlib.suppress(OSError):
        fcntl.flock(os.open(scratch / "claim", os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX)
        os.rename(scratch / "claim", scratch / _lock_name())
    return scratch


def _lock_name() -> str:
    """A TMPDIR may be shared by nodes whose locks are not."""
    return f"{os.uname().nodename}.lock"


def _remove_if_abandoned(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if folder.lstat().st_uid == os.getuid():
            with open(folder / _lock_name(), "r+") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Also where a job has made its folders read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for entry in _entries(folder):
            if entry.is_dir(follow_symlinks=False):
                with contextlib.suppress(OSError):
                    os.chmod(entry, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def trouble(error: OSError) -> str:
    if is_full(error):
        return f"{error.strerror} on {os.uname().nodename}. Free some in {tempfile.gettempdir()} and in ~/.cache."
    return f"{error}."


def used_mb(folder: Path) -> int:
    blocks = 0
    for entry in _entries(folder):
        with contextlib.suppress(OSError):
            blocks += 0 if entry.is_symlink() else entry.stat().st_blocks
    return blocks * 512 >> 20


def _entries(folder: "Path | os.DirEntry[str]") -> Iterator["os.DirEntry[str]"]:
    folders = [folder]
    while folders:
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folders.pop())):
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry)
