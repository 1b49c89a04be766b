"""The `lanewise` command, as a user's script would call it."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from tests.tpu_verdicts import EXIT_STATUS, RIGHT, standing

LANEWISE = str(Path(sys.executable).with_name("lanewise"))


class CommandLine:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def __call__(self, *args, **options):
        done = subprocess.run([LANEWISE, *map(str, args)], cwd=self.folder, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr
        assert "inside Lanewise" not in done.stderr
        return done

    def json(self, command, *args, status):
        done = self(command, "--json", *args)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def right_for_tpu(self, command, *args):
        report = self.json(command, *args, status=EXIT_STATUS)
        assert standing(report) == RIGHT, report
        return report

    def refusal(self, *args):
        done = self(*args)
        assert (done.returncode, done.stdout) == (2, ""), done.stdout + done.stderr
        return done.stderr


def results(report):
    return {check["name"]: check["result"] for check in report["checks"]}


def detail(report, name):
    return next(check["detail"] for check in report["checks"] if check["name"] == name)


def places(report):
    return [(Path(finding["path"]).name, finding["line"], finding["code"]) for finding in report["findings"]]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value
