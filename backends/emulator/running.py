"""Runs a program that was built for the emulator."""

import contextlib
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from backends.emulator.reports import Report, read_report
from backends.worker.processes import shell_status
from lanewise.jobs.emulation import Capture, Emulate

_MAX_KEPT_OUTPUT = 1 << 20
_MAX_CORES = 16


@dataclass(frozen=True)
class Run:
    status: int
    has_timed_out: bool
    output: str
    report: Report


def run_program(executable: Path, job: Emulate, folder: Path) -> Run:
    """The report is in a file with no name, so nothing that runs later can find it."""
    with tempfile.TemporaryFile("a+b") as report, tempfile.TemporaryFile() as output:
        settings = executable.parent / "emulator.settings"
        settings.write_text(_settings(job, report.fileno()))
        variables = {**os.environ, "LANEWISE_EMULATOR_SETTINGS": str(settings)}
        if job.capture:
            variables["LANEWISE_SEED"] = str(job.capture.seed)
        # Programs look for their data from the folder that they run in, or from the name that they were started by.
        process = subprocess.Popen(
            [str(folder / job.program.main.path.stem), *job.args],
            executable=executable,
            cwd=folder,
            env=variables,
            stdout=output if job.capture else None,
            pass_fds=[report.fileno()],
        )
        has_timed_out = _wait(process, job.seconds)
        status = shell_status(process.returncode)
        return Run(
            status,
            has_timed_out,
            _from_start(output).read(_MAX_KEPT_OUTPUT).decode(errors="replace"),
            read_report(_from_start(report)),
        )


def _from_start(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file


def _wait(process: subprocess.Popen[bytes], seconds: float) -> bool:
    """Whether time ran out. The program is then asked where it is, before it is killed."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
        return False
    process.send_signal(signal.SIGXCPU)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(2)
    process.kill()
    process.wait()
    return True


def _settings(job: Emulate, report: int) -> str:
    """As `runtime/settings.cpp` reads them."""
    chip = job.chip
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    rows: list[tuple[object, ...]] = [
        ("report_fd", report),
        ("chip", chip.name, chip.arch, int(chip.dialect == "hip"), chip.lanes, chip.capability),
        ("memory", chip.banks, chip.sector_bytes, chip.shared_memory_per_block, chip.shared_memory_unasked),
        ("cores", min(cores, _MAX_CORES)),
        ("watch_seconds", job.watch_seconds),
        ("counting", int(job.counting)),
        *(_capture_rows(job.capture) if job.capture else []),
    ]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def _capture_rows(capture: Capture) -> list[tuple[object, ...]]:
    plan = capture.plan
    return [
        (
            "capturing",
            1,
            int(capture.is_shaken),
            capture.seed % 2**64,
            capture.keep_bytes,
            0 if plan else capture.seconds,
        ),
        *([] if capture.filling is None else [("filling", capture.filling)]),
        *(("wanted", digest) for digest in capture.wanted),
        *(("sample", *sample) for sample in (plan.samples if plan else ())),
        *([("stop_at_launch", plan.stop_at_launch)] if plan and plan.stop_at_launch else []),
    ]
