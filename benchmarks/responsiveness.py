"""How quickly the server answers, how much it holds when idle, and how long a warm port takes.

Usage: python benchmarks/responsiveness.py [FILE...]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from wire import LANEWISE, diagnostics, send, wait_for_answer

RUNS = 5


def start_server(files: list[Path]) -> tuple[float, float]:
    """Seconds from starting the process to the answer to `initialize`, and its MB once the files are checked."""
    started = time.perf_counter()
    with subprocess.Popen([LANEWISE, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        send(server.stdin, id=1, method="initialize", params={"capabilities": {}, "rootUri": Path.cwd().as_uri()})
        wait_for_answer(server.stdout, 1)
        seconds = time.perf_counter() - started
        send(server.stdin, method="initialized", params={})
        for path in files:
            uri = path.resolve().as_uri()
            document = {"uri": uri, "languageId": "", "version": 1, "text": path.read_text()}
            send(server.stdin, method="textDocument/didOpen", params={"textDocument": document})
            diagnostics(server.stdout, uri, 1)
        time.sleep(1)
        return seconds, psutil.Process(server.pid).memory_info().rss / 1e6


def port_seconds(path: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        language = "pallas" if path.suffix == ".py" else "hip"
        subprocess.run([LANEWISE, "port", path, "--to", language, "-o", folder], check=True, capture_output=True)
        return time.perf_counter() - started


def spread(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.2f} {unit} (from {min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="CUDA or JAX files to open and to port")
    files = parser.parse_args().files
    starts = [start_server(files) for _ in range(RUNS)]
    print(f"initialize: {spread([seconds for seconds, _ in starts], 's')}")
    print(f"idle: {spread([megabytes for _, megabytes in starts], 'MB')}")
    for path in files:
        port_seconds(path)
        print(f"port {path.name}: {spread([port_seconds(path) for _ in range(RUNS)], 's')}")


if __name__ == "__main__":
    main()
