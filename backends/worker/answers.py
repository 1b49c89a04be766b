"""Reads a job's last frame: its result, or the error that it stands for."""

import logging
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from backends.worker.codec import Decoder
from backends.worker.frames import Frame
from lanewise.errors import CannotRun, Faulted, LostWorker, Unavailable
from lanewise.findings import Finding
from lanewise.jobs import Limits
from lanewise.spans import Span

_log = logging.getLogger(__name__)


def read_answer(frame: Frame, limits: Limits, sources: Sequence[Path]) -> Any:
    try:
        body = frame.body if frame.kind == "stopped" else Decoder(frame.attachments).decode(frame.body)
    except (ValueError, TypeError, LookupError, AttributeError, ImportError) as error:
        raise CannotRun(f"A job's answer could not be read: {error}.") from None
    match frame.kind:
        case "result":
            return body
        case "faulted":
            raise Faulted(*body)
        case "unavailable":
            raise Unavailable(body)
        case "lost":
            raise LostWorker(body)
        case "stopped":
            message = _why_stopped(body, limits)
            if not sources:
                raise CannotRun(message)
            span = Span(Path(body["line"][0]), body["line"][1]) if body["line"] else Span(sources[0])
            raise Faulted(Finding(span, body["reason"], "error", "run", message))
        case "bug":
            _log.debug("A job failed inside Lanewise:\n%s", body)
            raise CannotRun(f"Lanewise's worker failed: {body.splitlines()[-1]}. LANEWISE_DEBUG=1 shows where.")
    raise CannotRun(body)


def _why_stopped(stop: dict[str, Any], limits: Limits) -> str:
    if stop["reason"] == "timeout":
        return (
            f"Still running after {limits.seconds:g} s, so it was stopped. Look for a loop that never ends, or raise "
            "`limits.seconds` in lanewise.toml."
        )
    if stop["reason"] == "memory-limit":
        return (
            f"Used more than {limits.memory_mb} MB, so it was stopped. Use smaller inputs, or raise "
            "`limits.memory_mb` in lanewise.toml."
        )
    if stop["reason"] == "disk-limit":
        return (
            f"Wrote more than {limits.disk_mb} MB, so it was stopped. Write less, or raise `limits.disk_mb` in "
            "lanewise.toml."
        )
    status = stop["status"]
    how = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    last_line = stop["last_words"].strip().rpartition("\n")[2]
    return f"The process {how} before it gave a result." + (f" It last wrote: {last_line}" if last_line else "")
