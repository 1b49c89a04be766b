"""The packed extension in real VS Code. The steps are in editor-client/test/drive.ts."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from backends.toolchains.places import find_tool
from tests.command_line import LANEWISE, wait_until
from tests.sshd import free_port, is_listening

CLIENT = Path(__file__).parents[2] / "editor-client"
SETTINGS = {
    "lanewise.serverPath": LANEWISE,
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "extensions.ignoreRecommendations": True,
    "telemetry.telemetryLevel": "off",
}


@contextlib.contextmanager
def code_server(home, vsix):
    (home / "data/User").mkdir(parents=True)
    (home / "data/User/settings.json").write_text(json.dumps(SETTINGS))
    program = find_tool("code-server/bin/code-server")
    command = [program, "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]
    environment = {**os.environ, "EXTENSIONS_GALLERY": "{}", "PATH": f"{program.parent}:{os.environ['PATH']}"}
    subprocess.run([*command, "--install-extension", vsix], env=environment, check=True)
    port = free_port()
    command += ["--bind-addr", f"127.0.0.1:{port}", "--auth", "none"]
    command += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    with psutil.Popen(command, env=environment) as server:
        try:
            wait_until(lambda: is_listening(port), 60)
            yield port
        finally:
            for process in (*server.children(recursive=True), server):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.mark.slow
@pytest.mark.needs("npm", "chromium", "code-server/bin/code-server", "sshd", "nvcc", "hip", "c++", "libtpu")
def test_the_main_job(tmp_path, cases, sshd):
    workspace, vsix = tmp_path / "kernels", tmp_path / "lanewise.vsix"
    workspace.mkdir()
    for name in ("hip/reduce_mixed.cu", "hip/drive_cuda.h", "pallas/rmsnorm.py", "profiles/column.cu"):
        shutil.copy(cases / name, workspace)
    (workspace / "lanewise.toml").write_text(sshd.target("box", "mi300x"))
    if not (CLIENT / "node_modules").exists():
        subprocess.run(["npm", "ci"], cwd=CLIENT, check=True)
    subprocess.run(["npm", "run", "package", "--", "--out", vsix], cwd=CLIENT, check=True)

    with code_server(tmp_path / "editor", vsix) as port:
        arguments = [f"http://127.0.0.1:{port}/?folder={workspace}", workspace, shutil.which("chromium"), tmp_path]
        subprocess.run(["npm", "run", "drive", "--", *arguments], cwd=CLIENT, check=True)

    assert "hip/hip_runtime.h" in (workspace / "drive_cuda.hip.h").read_text()
    assert "pallas_call" in (workspace / "rmsnorm_pallas.py").read_text()
    assert (workspace / "reduce_mixed.cu").read_text() == (cases / "hip/reduce_mixed.cu").read_text()
