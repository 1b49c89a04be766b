"""The first thing that runs in a place: unpacks the worker unless it is cached, and hands over to the supervisor.

This file is sent as text on standard input, so it imports nothing of Lanewise and keeps to syntax that any Python 3
can read for long enough to say that it is too old.
"""

import importlib
import io
import os
import shutil
import sys
import tempfile
import time
import zipfile

GREETING = "lanewise-worker:"
UNUSED_SECONDS = 14 * 24 * 3600


def say(word: str) -> None:
    # A login script may have left a line unfinished.
    os.write(1, ("\n" + GREETING + word + "\n").encode())


def cache_folder() -> str:
    folder = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "lanewise")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except OSError:
        return tempfile.mkdtemp(prefix="lanewise-cache-")
    return folder


def unpack(home: str) -> None:
    say("send")
    size = int(sys.stdin.buffer.readline())
    workers = os.path.dirname(home)
    os.makedirs(workers, exist_ok=True)
    draft = tempfile.mkdtemp(dir=workers)
    try:
        zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read(size))).extractall(draft)
        os.rename(draft, home)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if not os.path.isdir(home):  # Or else another worker got there first.
            raise
    for name in os.listdir(workers):
        remove_if_unused(os.path.join(workers, name))


def remove_if_unused(folder: str) -> None:
    if os.path.isdir(folder) and time.time() - os.path.getmtime(folder) > UNUSED_SECONDS:
        shutil.rmtree(folder, ignore_errors=True)


def main(package: str, digest: str, silence_seconds: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(sys.executable + " is Python " + sys.version.split()[0] + ", and the worker needs 3.10 or later.")
    cache = cache_folder()
    home = os.path.join(cache, "workers", digest)
    if not os.path.isdir(home):
        try:
            unpack(home)
        except OSError as error:
            sys.exit("Could not unpack it into " + cache + ": " + str(error.strerror) + ".")
    os.utime(home)
    sys.path.insert(0, home)
    supervisor = importlib.import_module(package + ".backends.worker.supervisor")
    supervisor.serve(home, cache, float(silence_seconds), lambda: say("ready"))


if __name__ == "__main__":
    main(*sys.argv[1:])
