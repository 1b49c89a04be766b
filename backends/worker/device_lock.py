"""Keeps a user's jobs off a device while one of them is being timed on it, also across workers."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from backends.worker.contents import digest_of
from lanewise.jobs import DeviceUse

# What tells two allocations on one node apart.
_CHOICES = (
    *(f"{vendor}_VISIBLE_DEVICES" for vendor in ("CUDA", "HIP", "ROCR")),
    *("TPU_VISIBLE_CHIPS", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"),
)


@contextlib.contextmanager
def holding_device(use: DeviceUse, keep_waiting: Callable[[], bool]) -> Iterator[None]:
    """`keep_waiting` is asked each time that the device is found busy, and should take its time."""
    if use == "none":
        yield
        return
    which = digest_of(repr([os.uname().nodename, *map(os.environ.get, _CHOICES)]).encode())[:16]
    path = Path(tempfile.gettempdir(), f"lanewise-device-{os.getuid()}-{which}")
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "rb") as lock:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, (fcntl.LOCK_EX if use == "alone" else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                break
            if not keep_waiting():
                break
        yield
