"""A client that speaks LSP with no library, so that what is timed is the server."""

import json
import sys
from pathlib import Path
from typing import IO, Any

LANEWISE = str(Path(sys.executable).with_name("lanewise"))


def send(stream: IO[bytes], **message: object) -> None:
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    length = int(stream.readline().partition(b":")[2])
    while stream.readline().strip():
        pass
    message: dict[str, Any] = json.loads(stream.read(length))
    return message


def wait_for_answer(stream: IO[bytes], request: int) -> None:
    while receive(stream).get("id") != request:
        pass


def diagnostics(stream: IO[bytes], uri: str, version: int) -> list[Any]:
    while True:
        published = receive(stream).get("params", {})
        if "diagnostics" in published and (published["uri"], published.get("version")) == (uri, version):
            return list(published["diagnostics"])
