"""The same faults through every transport."""

import asyncio
import os
import signal
import sys
import textwrap
from dataclasses import replace

import psutil
import pytest

from backends.toolchains.places import find_tool
from backends.worker.client import Workers
from lanewise.chips import CHIPS
from lanewise.errors import CannotRun, Faulted
from lanewise.jobs import Limits
from lanewise.jobs.scripts import RunScript
from lanewise.programs import Module
from lanewise.sources import Source
from lanewise.targets import Place
from tests.command_line import wait_until

OVER_SSH = pytest.param("ssh", marks=[pytest.mark.needs("sshd"), pytest.mark.slow])
ROOMY = Limits(seconds=60, memory_mb=2000)
FAMILY = """
    import os, psutil, subprocess, time
    supervisor = next(p for p in psutil.Process().parents() if "-I" in p.cmdline())
    helper = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print(supervisor.pid, os.getpid(), helper.pid, end="\\n")
    time.sleep(600)
"""


class Scripts:
    def __init__(self, workers, place, folder):
        self.workers, self.place, self.path = workers, place, folder / "scrípt.py"
        self.output = b""
        self.chip = None

    async def run(self, text, limits=ROOMY):
        source = Source(self.path, textwrap.dedent(text).lstrip("\n"))
        job = RunScript(Module(self.path, self.path.parent, "scrípt"), (source,), (), False, self.chip)
        worker = await self.workers.at(self.place)
        status, _ = await worker.run(job, limits, lambda step: None, self._take)
        return status

    def _take(self, stream, data):
        self.output += data

    async def start_family(self):
        """The job, and the numbers of its supervisor, its child and its grandchild."""
        job = asyncio.ensure_future(self.run(FAMILY))
        while not self.output.endswith(b"\n"):
            assert not job.done(), job.result()
            await asyncio.sleep(0.01)
        return job, *map(int, self.output.split())


@pytest.fixture(params=["local", OVER_SSH, pytest.param("forked", marks=pytest.mark.slow)])
async def scripts(request, tmp_path):
    place = Place()
    if request.param == "ssh":
        place = Place("ssh", "127.0.0.1", tuple(request.getfixturevalue("sshd").options), sys.executable)
    async with Workers() as workers:
        scripts = Scripts(workers, place, tmp_path)
        # A job for a TPU is forked from the nursery.
        scripts.chip = CHIPS["tpu-v6e"] if request.param == "forked" else None
        yield scripts


async def all_end(*pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return await asyncio.to_thread(wait_until, lambda: not any(map(is_running, pids)))


async def test_output_and_exit_status_come_back_with_the_users_paths(scripts):
    assert await scripts.run("import sys; print(__file__); sys.exit(7)") == 7
    assert scripts.output.decode() == f"{scripts.path}\n"


@pytest.mark.parametrize(
    ("text", "limits", "code"),
    [
        ("import ctypes\nctypes.string_at(0)", ROOMY, "crash"),
        ("import time\nwhile True: time.sleep(0.01)", Limits(2, 2000), "timeout"),
        ("import time\nhoard = b'x' * (700 << 20); time.sleep(60)", Limits(60, 500), "memory-limit"),
    ],
)
async def test_a_fault_is_a_finding_on_its_line_and_the_worker_lives_on(scripts, text, limits, code):
    with pytest.raises(Faulted) as fault:
        await scripts.run(text, limits)
    (finding,) = fault.value.findings
    assert (finding.code, finding.span.path, finding.span.line) == (code, scripts.path, 2)
    assert await scripts.run("pass") == 0


async def test_cancelling_kills_all_that_the_job_started(scripts):
    job, _, child, grandchild = await scripts.start_family()
    job.cancel()
    assert await all_end(child, grandchild)


async def test_closing_ends_the_worker_and_its_jobs(scripts):
    job, *family = await scripts.start_family()
    await scripts.workers.close()
    assert await all_end(*family)
    with pytest.raises(CannotRun):
        await job


async def test_a_killed_worker_takes_its_jobs_along_and_is_replaced(scripts):
    job, supervisor, *family = await scripts.start_family()
    os.kill(supervisor, signal.SIGKILL)
    with pytest.raises(CannotRun, match="Lost the worker"):
        await job
    assert await all_end(*family)
    assert await scripts.run("pass") == 0


async def test_the_users_own_backends_and_lanewise_are_theirs(scripts):
    text = """
        import sys
        assert not {"backends", "lanewise", "analyzers"} & set(sys.modules)
    """
    assert await scripts.run(text) == 0


@pytest.mark.slow
@pytest.mark.needs("python3.10/bin/python", "sshd")
async def test_it_ships_itself_to_a_bare_python_3_10(sshd, tmp_path):
    options = ("-o", f"SetEnv=XDG_CACHE_HOME={tmp_path}", *sshd.options)
    async with Workers() as workers:
        scripts = Scripts(
            workers, Place("ssh", "127.0.0.1", options, str(find_tool("python3.10/bin/python"))), tmp_path
        )
        text = """
            import compileall, glob, os, sys
            [worker] = glob.glob(os.environ["XDG_CACHE_HOME"] + "/lanewise/workers/*")
            print(sys.version_info[:2], compileall.compile_dir(worker, quiet=1))
        """
        await scripts.run(text)
        assert scripts.output == b"(3, 10) True\n"
        scripts.place = replace(scripts.place, python="no-such-python")
        with pytest.raises(CannotRun, match=r"no-such-python.*not found"):
            await scripts.run("pass")
