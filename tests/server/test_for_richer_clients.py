"""What the VS Code extension asks for beyond plain LSP."""

import socket
import sys

import psutil
import pytest

from tests.command_line import places, results
from tests.profiles.kit import COLUMN, source_page


async def test_heat_follows_edits_and_there_is_a_report(editor, lanewise):
    heat = []
    editor.client.protocol.fm.features["lanewise/heat"] = heat.append
    lanewise.write("column.cu", COLUMN)
    lanewise.write("page.data", source_page())
    await editor.start(heat=True)
    editor.open("column.cu")
    uri = editor.uri("column.cu")
    assert "Run Profile first" in (await editor.execute("lanewise.profileReport", uri=uri))["error"]
    await editor.execute("lanewise.profile", uri=uri, **{"from": editor.uri("page.data")})
    assert [(each.line, each.share) for each in heat[-1].lines] == [(4, 0.04), (5, 0.26), (7, 0.7)]
    assert "column.cu:7" in (await editor.execute("lanewise.profileReport", uri=uri))["html"]
    editor.type("column.cu", (0, 0), (0, 0), "\n")
    await editor.until(lambda: [each.line for each in heat[-1].lines] == [5, 6, 8])
    await editor.execute("lanewise.clearProfile")
    assert not heat[-1].lines


@pytest.mark.slow
@pytest.mark.needs("nvcc")
async def test_kernels_are_listed_and_checked_on_request(editor):
    await editor.start(trusted=True)
    editor.open("k.cu", "__global__ void a() {}\n__global__ void b() { missing(); }\n")
    found = await editor.execute("lanewise.kernels", uri=editor.uri("k.cu"))
    assert found["kernels"] == [{"name": "a", "line": 1}, {"name": "b", "line": 2}]
    assert places(await editor.execute("lanewise.check", uri=editor.uri("k.cu"))) == [("k.cu", 2, "compile-error")]


@pytest.mark.slow
async def test_the_workspaces_interpreter_runs_the_code_unless_the_settings_name_one(editor, lanewise, tmp_path):
    lanewise.write("python", f'#!/bin/sh\nCHOSEN=workspace exec {sys.executable} "$@"\n').chmod(0o755)
    await editor.start(trusted=True, defaultPython=str(tmp_path / "python"))
    editor.open("a.py", "import os\nprint(os.environ.get('CHOSEN'))\n")
    assert (await editor.execute("lanewise.run", uri=editor.uri("a.py")))["stdout"] == "workspace\n"
    lanewise.write("lanewise.toml", f"python = '{sys.executable}'")
    assert (await editor.execute("lanewise.run", uri=editor.uri("a.py")))["stdout"] == "None\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", [f'exec {sys.executable} -S "$@"', 'echo Python 3.9.18; [ "$1" = --version ]'], ids=["bare", "old"]
)
async def test_our_own_python_stands_in_for_an_editors_that_cannot_run_jax(editor, lanewise, tmp_path, script):
    lanewise.write("python", f"#!/bin/sh\n{script}\n").chmod(0o755)
    await editor.start(trusted=True, defaultPython=str(tmp_path / "python"))
    editor.open("a.py", "import jax\n# lanewise: inputs(x=f32[8, 128])\ndef f(x):\n    return 2 * x\n")
    report = await editor.execute("lanewise.port", uri=editor.uri("a.py"), to="pallas", deliver=False)
    assert results(report)["emulate"] == "passed"


@pytest.mark.slow
async def test_opening_an_untrusted_workspace_runs_none_of_it_and_contacts_no_host(editor, lanewise, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as host:
        port = host.getsockname()[1]
        trap = lanewise.write("trap", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        trap.chmod(0o755)
        settings = f"""
            python = "{trap}"
            defaults = {{ cuda = "box" }}
            build = {{ flags = ["-ccbin", "{trap}"] }}
            model = {{ provider = "openai", name = "any", base_url = "http://127.0.0.1:{port}/v1" }}
            targets.box = {{ chip = "h100", transport = "ssh", host = "127.0.0.1", ssh_options = ["-p", "{port}"] }}
        """
        lanewise.write("lanewise.toml", settings)
        lanewise.write("k.cu", "__global__ void k(int* p) { p[0] = 1; }")
        lanewise.write("k.py", f"import jax, os\nos.system('{trap}')\n# lanewise: inputs(x=f32[8])\ndef f(x): ...")
        await editor.start()
        for name in ("k.cu", "k.py"):
            editor.open(name)
            await editor.shows(name)
            await editor.actions(name)
            await editor.lenses(name)
            await editor.execute("lanewise.kernels", uri=editor.uri(name))
        assert "box" not in [target["name"] for target in (await editor.execute("lanewise.targets"))["targets"]]
        assert "not trusted" in (await editor.execute("lanewise.doctor", target="box"))["error"]
        assert (psutil.Process(editor.process.pid).children(), (tmp_path / "ran").exists()) == ([], False)
        host.setblocking(False)
        with pytest.raises(BlockingIOError):
            host.accept()
