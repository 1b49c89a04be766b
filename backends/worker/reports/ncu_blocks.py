"""The outer layout of a `.ncu-rep`, as in the `FileFormat` folder of Nsight Compute.

NVIDIA's library reads as much of a cut-off report as it can, and says nothing of the rest.
"""

import os
from pathlib import Path
from typing import IO

from backends.worker.reports.wire import Message

_MAGIC = b"NVR\0"
_PAYLOAD_SIZE = 5
"""Its field in a `BlockHeader`."""


def check_whole(path: Path) -> None:
    """Raises `ValueError` unless the file is a header and then whole blocks. A compressed one is not looked at."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            if path.suffix == ".ncu-repz":
                return
            raise ValueError("it does not start as a report does")
        _header(file, size)
        while file.tell() < size:
            if file.seek(_header(file, size).number(_PAYLOAD_SIZE), os.SEEK_CUR) > size:
                raise ValueError("its last block is short")


def _header(file: IO[bytes], size: int) -> Message:
    prefix = file.read(4)
    length = int.from_bytes(prefix, "little")
    if len(prefix) < 4 or file.tell() + length > size:
        raise ValueError("its last header is short")
    return Message(memoryview(file.read(length)))
