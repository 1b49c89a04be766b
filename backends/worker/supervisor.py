"""The worker's main loop. It runs no job itself, so it outlives any crash; it ends when its client falls silent."""

import os
import select
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path

from backends.worker.frames import SILENCE_SECONDS, BadFrame, Frame, read_frame
from backends.worker.spawning import Spawner
from backends.worker.supervision import Supervision


class Supervisor:
    def __init__(self, home: Path, cache: Path, scratch: Path) -> None:
        self._spawner = Spawner(home, cache)
        self._scratch = scratch
        self._contents: dict[str, bytes] = {}
        self._running: dict[int, Supervision] = {}
        self._sending = threading.Lock()
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def send(self, frame: Frame) -> None:
        with self._sending:
            try:
                self._out.writelines(frame.pieces())
                self._out.flush()
            except OSError:
                pass  # The client is gone, which the main loop is about to see.

    def handle(self, frame: Frame) -> None:
        match frame.kind:
            case "heartbeat":
                self.send(frame)
                self._spawner.retire_nurseries()
            case "contents":
                self._contents.update(zip(frame.body, frame.attachments, strict=True))
            case "forget":
                self._contents.clear()
            case "start":
                files = {path: self._contents[digest] for path, digest in frame.body["files"].items()}
                self._running = {number: job for number, job in self._running.items() if job.is_alive()}
                folder = self._scratch / str(frame.job)
                self._running[frame.job] = Supervision(frame, files, folder, self._spawner, self.send)
                self._running[frame.job].start()
            case "cancel" if frame.job in self._running:
                self._running[frame.job].cancel()

    def end_jobs(self) -> None:
        for job in self._running.values():
            job.cancel()
        self._spawner.retire_nurseries(even_if_busy=True)
        for job in self._running.values():
            job.join(5)


def _read_unless_silent(size: int) -> bytes:
    readable, _, _ = select.select([0], [], [], SILENCE_SECONDS)
    return os.read(0, size) if readable else b""


def serve(home: str, cache: str) -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit(1))
    os.makedirs(cache, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="lanewise-")).resolve()
    supervisor = Supervisor(Path(home), Path(cache), scratch)
    try:
        while True:
            supervisor.handle(read_frame(_read_unless_silent))
    except (EOFError, BadFrame):
        pass
    finally:
        supervisor.end_jobs()
        shutil.rmtree(scratch, ignore_errors=True)
        # A thread that is stuck writing to a dead link must not hold up the exit.
        os._exit(0)
