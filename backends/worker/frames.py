"""The framed byte stream that carries messages and files. No pickle.

A frame is the length of a JSON header, the header, and the attachments whose sizes the header lists.
"""

import json
import struct
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass, field
from typing import Any

_LENGTH = struct.Struct(">I")
_MAX_HEADER = 1 << 28

BEATS_A_SILENCE = 6
"""How many heartbeats each end sends in the time after which the other would give it up."""


class BadFrame(ValueError):
    pass


@dataclass(frozen=True)
class Frame:
    kind: str
    job: int = 0
    body: Any = None
    attachments: list[bytes] = field(default_factory=list)

    def pieces(self) -> list[bytes]:
        header = json.dumps([self.kind, self.job, self.body, [len(data) for data in self.attachments]]).encode()
        return [_LENGTH.pack(len(header)) + header, *self.attachments]


def _parse() -> Generator[int, bytes, Frame]:
    """Yields how many bytes it needs next, so that blocking and asynchronous readers share one parser."""
    (length,) = _LENGTH.unpack((yield _LENGTH.size))
    if length > _MAX_HEADER:
        raise BadFrame(f"a header of {length} bytes")
    header = yield length
    try:
        kind, job, body, sizes = json.loads(header)
        valid = isinstance(kind, str) and isinstance(job, int) and all(type(n) is int and n >= 0 for n in sizes)
    except (ValueError, TypeError, RecursionError):
        valid = False
    if not valid:
        raise BadFrame(f"a header that starts with {header[:40]!r}")
    attachments = []
    for size in sizes:
        attachments.append((yield size))
    return Frame(kind, job, body, attachments)


_CHUNK = 1 << 20


def read_frame(read: Callable[[int], bytes]) -> Frame:
    """`read(n)` returns at most `n` bytes, and none at the end of the stream, which raises `EOFError` here."""
    parser = _parse()
    missing, chunks = next(parser), []
    while True:
        while missing:
            chunks.append(read(min(missing, _CHUNK)))
            missing -= _length_of(chunks[-1])
        try:
            missing, chunks = parser.send(b"".join(chunks)), []
        except StopIteration as done:
            frame: Frame = done.value
            return frame


async def receive_frame(read: Callable[[int], Awaitable[bytes]]) -> Frame:
    """As `read_frame`, for an asynchronous stream."""
    parser = _parse()
    missing, chunks = next(parser), []
    while True:
        while missing:
            chunks.append(await read(min(missing, _CHUNK)))
            missing -= _length_of(chunks[-1])
        try:
            missing, chunks = parser.send(b"".join(chunks)), []
        except StopIteration as done:
            frame: Frame = done.value
            return frame


def _length_of(chunk: bytes) -> int:
    if not chunk:
        raise EOFError
    return len(chunk)
