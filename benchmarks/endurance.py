"""The server in a very large workspace, and after many edits with jobs being cancelled.

Usage: python benchmarks/endurance.py [--files N] [--edits N]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from typing_latency import KERNELS, keystrokes
from wire import LANEWISE, diagnostics, send

EDITS_A_JOB = 50


def fill(root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"part{number // 2500}/module{number // 25}/file{number}{('.h', '.cu', '.py', '.md')[number % 4]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n")


def measure(root: Path, edits: int) -> None:
    text, uri = KERNELS.read_text(), (root / "kernels.cu").as_uri()
    (root / "kernels.cu").write_text(text)
    (root / "wait.py").write_text("import time\ntime.sleep(600)\n")
    run = {"command": "lanewise.run", "arguments": [{"uri": (root / "wait.py").as_uri()}]}
    started = time.perf_counter()
    with subprocess.Popen([LANEWISE, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdin and server.stdout
        process = psutil.Process(server.pid)
        start = {"capabilities": {}, "rootUri": root.as_uri(), "initializationOptions": {"trusted": True}}
        send(server.stdin, id=0, method="initialize", params=start)
        send(server.stdin, method="initialized", params={})
        document = {"uri": uri, "languageId": "", "version": 0, "text": text}
        send(server.stdin, method="textDocument/didOpen", params={"textDocument": document})
        diagnostics(server.stdout, uri, 0)
        print(f"first diagnostic: {time.perf_counter() - started:.2f} s from starting the server")

        line, column, _ = keystrokes(text, 1)[0]
        for version in range(1, edits + 1):
            # Each text is new, so that no cache serves it.
            place = {"start": {"line": line, "character": column}, "end": {"line": line + 1, "character": 0}}
            change = {"range": place, "text": f" int typed = {version};\n"}
            changed = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [change]}
            send(server.stdin, method="textDocument/didChange", params=changed)
            diagnostics(server.stdout, uri, version)
            if version % EDITS_A_JOB == 1:
                send(server.stdin, id=version, method="workspace/executeCommand", params=run)
            elif version % EDITS_A_JOB == 0:
                send(server.stdin, method="$/cancelRequest", params={"id": version - EDITS_A_JOB + 1})
            if version % (edits // 5) == 0:
                print(f"{version} edits: {process.memory_info().rss / 1e6:.0f} MB", flush=True)
        time.sleep(3)
        family = process.children(recursive=True)
        print(f"{edits // EDITS_A_JOB} jobs cancelled; {len(family)} processes remain under the server")
        server.stdin.close()
    print(f"after it exits: {len(psutil.wait_procs(family, timeout=10)[1])} processes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--edits", type=int, default=10_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), given.files)
        measure(Path(folder), given.edits)


if __name__ == "__main__":
    main()
