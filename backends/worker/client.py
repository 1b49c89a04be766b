"""Lanewise's end of the connection to a worker."""

import asyncio
import hashlib
import itertools
from collections.abc import Callable, Iterable
from typing import Literal

from backends.worker.answers import read_answer
from backends.worker.codec import JobEncoder
from backends.worker.frames import HEARTBEAT_SECONDS, SILENCE_SECONDS, BadFrame, Frame, receive_frame
from backends.worker.launch import Link, launch
from lanewise.errors import CannotRun
from lanewise.jobs import Job, Limits, R
from lanewise.sources import Source
from lanewise.targets import Place

Stream = Literal["stdout", "stderr"]
OnOutput = Callable[[Stream, bytes], None]

_REMEMBERED_BYTES = 32 << 20


class Worker:
    """One connection, which carries any number of jobs at once."""

    def __init__(self, place: Place, link: Link) -> None:
        self._place = place
        self._link = link
        self._numbers = itertools.count(1)
        self._inboxes: dict[int, asyncio.Queue[Frame]] = {}
        self._sent: dict[str, int] = {}
        self._beating = asyncio.create_task(self._beat())
        self._listening = asyncio.create_task(self._listen())

    @property
    def is_alive(self) -> bool:
        return not self._link.writer.is_closing() and not self._listening.done()

    async def run(
        self, job: Job[R], limits: Limits, on_progress: Callable[[str], None], on_output: OnOutput | None
    ) -> R:
        """Cancelling this kills the job and all that it started."""
        encoder = JobEncoder()
        order = {
            "job": encoder.encode(job),
            "files": self._send_contents(encoder.sources.values()),
            "local": self._place.is_local,
            "python": self._place.python if job.in_users_python and self._place.is_local else "",
            "with_jax": job.starts_with_jax,
            "seconds": limits.seconds,
            "memory_mb": limits.memory_mb,
            "relay_output": on_output is not None,
        }
        number = next(self._numbers)
        inbox = self._inboxes[number] = asyncio.Queue()
        self._send(Frame("start", number, order, encoder.attachments))
        try:
            while (frame := await inbox.get()).kind in ("progress", "stdout", "stderr"):
                if frame.kind == "progress":
                    on_progress(str(frame.body))
                elif on_output:
                    on_output("stdout" if frame.kind == "stdout" else "stderr", b"".join(frame.attachments))
        except BaseException:
            self._send(Frame("cancel", number))
            raise
        finally:
            del self._inboxes[number]
        result: R = read_answer(frame, limits, list(encoder.sources))
        return result

    async def close(self) -> None:
        self._listening.cancel()
        await self._hang_up("Lanewise is shutting down.")

    async def _hang_up(self, cause: str) -> None:
        self._beating.cancel()
        cause = await self._link.close() or cause
        for inbox in self._inboxes.values():
            inbox.put_nowait(Frame("cannot-run", body=f"Lost the worker on {self._place}: {cause} Try again."))

    def _send(self, frame: Frame) -> None:
        if not self._link.writer.is_closing():
            for piece in frame.pieces():
                self._link.writer.write(piece)

    def _send_contents(self, sources: Iterable[Source]) -> dict[str, str]:
        """Sends the texts that the worker does not hold yet, and returns each path's content hash."""
        if sum(self._sent.values()) > _REMEMBERED_BYTES:
            self._send(Frame("forget"))
            self._sent.clear()
        digests, new = {}, {}
        for source in sources:
            data = source.text.encode(errors="replace")
            digest = digests[str(source.path)] = hashlib.sha256(data).hexdigest()
            if digest not in self._sent:
                new[digest], self._sent[digest] = data, len(data)
        if new:
            self._send(Frame("contents", 0, list(new), list(new.values())))
        return digests

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            self._send(Frame("heartbeat"))

    async def _read(self, size: int) -> bytes:
        return await asyncio.wait_for(self._link.reader.read(size), SILENCE_SECONDS)

    async def _listen(self) -> None:
        try:
            while True:
                frame = await receive_frame(self._read)
                if frame.job in self._inboxes:
                    self._inboxes[frame.job].put_nowait(frame)
        except asyncio.TimeoutError:
            cause = f"it was silent for {SILENCE_SECONDS:g} s."
        except BadFrame as error:
            cause = f"it sent {error}."
        except (EOFError, OSError):
            cause = "the connection closed."
        await self._hang_up(cause)


class Workers:
    """Starts one worker for each place on first use, keeps it warm, and replaces it if it is lost."""

    def __init__(self) -> None:
        self._workers: dict[Place, Worker] = {}
        self._starting: dict[Place, asyncio.Lock] = {}
        self._closed = False

    async def at(self, place: Place) -> Worker:
        async with self._starting.setdefault(place, asyncio.Lock()):
            if self._closed:
                raise CannotRun("Lanewise is shutting down.")
            if place not in self._workers or not self._workers[place].is_alive:
                self._workers[place] = Worker(place, await launch(place))
            return self._workers[place]

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(worker.close() for worker in self._workers.values()))

    async def __aenter__(self) -> "Workers":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
