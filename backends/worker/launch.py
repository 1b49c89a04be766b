"""Starts a worker through a transport, up to the point where frames can flow."""

import asyncio
import contextlib
from pathlib import Path

from backends.transports import worker_command
from backends.worker import bootstrap
from backends.worker.archive import PRIVATE_NAME, worker_archive
from lanewise.errors import CannotRun
from lanewise.targets import Place

_START_SECONDS = 60
_COMPLAINT_BYTES = 2000


class Link:
    """The transport's process, whose standard streams lead to the worker."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self.writer = process.stdin
        self.reader = process.stdout
        self._complaints = b""
        self._listening = asyncio.create_task(self._keep_complaints(process.stderr))

    async def _keep_complaints(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(_COMPLAINT_BYTES):
            self._complaints = (self._complaints + chunk)[-_COMPLAINT_BYTES:]

    async def close(self) -> str:
        """Ends the worker, and returns the last lines that it or the transport wrote to standard error."""
        self.writer.close()
        try:
            await asyncio.wait_for(self._process.wait(), 3)
        except asyncio.TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
        await asyncio.wait([self._listening], timeout=1)
        self._listening.cancel()
        return " ".join(self._complaints.decode(errors="replace").strip().splitlines()[-3:])


async def launch(place: Place) -> Link:
    script = Path(bootstrap.__file__).read_bytes()
    # -I keeps the working folder's modules, which may be anybody's, out of the worker.
    arguments = ["-I", "-c", f"import sys;exec(sys.stdin.buffer.read({len(script)}))"]
    command = worker_command(place, [*arguments, PRIVATE_NAME, worker_archive().digest])
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, limit=1 << 20
        )
    except OSError as error:
        raise CannotRun(f"Could not start `{command[0]}` to reach {place}: {error.strerror}. Install it.") from None
    link = Link(process)
    try:
        await asyncio.wait_for(_greet(link, script), _START_SECONDS)
    except (EOFError, OSError, ValueError, asyncio.TimeoutError):
        cause = await link.close() or "it did not answer."
        remedy = (
            ""
            if place.is_local
            else f" Check that `ssh {place.host}` logs in with no prompt, and that the target's `python` is 3.10+."
        )
        raise CannotRun(f"Could not start a worker on {place}: {cause}{remedy}") from None
    except asyncio.CancelledError:
        await link.close()
        raise
    return link


async def _greet(link: Link, script: bytes) -> None:
    link.writer.write(script)
    # Any other line is a login script's chatter.
    while line := await link.reader.readline():
        if line.strip() == f"{bootstrap.GREETING}ready".encode():
            return
        if line.strip() == f"{bootstrap.GREETING}send".encode():
            zipped = worker_archive().zipped()
            link.writer.write(b"%d\n" % len(zipped) + zipped)
    raise EOFError
