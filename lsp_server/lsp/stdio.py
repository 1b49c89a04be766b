"""The server's process: it owns the standard streams, and lives exactly as long as its client."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, NoReturn

from pygls.io_ import StdinAsyncReader, StdoutWriter, run_async

from lsp_server.lsp.server import Server


def serve_stdio() -> NoReturn:
    asyncio.run(_serve(*claim_standard_streams()))


def claim_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Moves the protocol to private descriptors. Whatever prints afterwards, C code too, goes to standard error."""
    sys.stdout.flush()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


async def _serve(requests: BinaryIO, replies: BinaryIO) -> NoReturn:
    # pygls warns of each cancellation that comes after its answer, which is routine.
    logging.getLogger("pygls").setLevel(logging.ERROR)
    server = Server()
    # A full collection would go through all of the protocol's classes, and hold up a keystroke for tens of ms.
    gc.freeze()
    gc.set_threshold(20_000)
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(ending, server.exited.set)
    server.lsp.protocol.set_writer(StdoutWriter(replies))
    reader = StdinAsyncReader(requests, ThreadPoolExecutor(1))
    endings = [run_async(threading.Event(), reader, server.lsp.protocol), server.exited.wait()]
    try:
        await asyncio.wait([*map(asyncio.ensure_future, endings)], return_when=asyncio.FIRST_COMPLETED)
        await server.close()
    finally:
        # A thread may be blocked on a stream that the client left open.
        os._exit(0 if server.was_shut_down else 1)
