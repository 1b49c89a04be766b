"""The commands and their flags."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from lanewise import __version__
from lsp_server.cli import commands
from lsp_server.cli.invocation import Invocation
from workflows.files import absolute
from workflows.requests import Options, PortRequest

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Target = Annotated[str | None, Option(metavar="NAME", help="A chip, or a target from lanewise.toml.")]
Trust = Annotated[bool, Option("--trust", help="Let lanewise.toml name programs, flags and hosts, this once.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Python = Annotated[str, Option(metavar="PATH", help="The Python that runs your code.", show_default=False)]
Entry = Annotated[str | None, Option(metavar="NAME", help="The function or kernel, where there are several.")]
Inputs = Annotated[str | None, Option(metavar="TEXT", help="Example inputs, such as 'x=f32[8, 128]'.")]
Case = Annotated[str | None, Option(metavar="NAME", help="Example inputs from a case in lanewise.toml.")]
Seed = Annotated[int | None, Option(min=0, max=2**31 - 1, metavar="N", help="Repeat the inputs of an earlier check.")]
Rtol = Annotated[float | None, Option(min=0, metavar="X", help="Your own relative tolerance.")]
Atol = Annotated[float | None, Option(min=0, metavar="X", help="Your own absolute tolerance.")]
Args = Annotated[list[str] | None, Argument(metavar="[-- ARGS]", help="The program's own arguments.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lanewise {__version__}")
        raise typer.Exit


def _line_range(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not found or not 0 < int(found[1]) <= int(found[2] or found[1]):
        raise typer.BadParameter("write it as 12-18", param_hint="--lines")
    return int(found[1]), int(found[2] or found[1])


@app.callback()
def lanewise(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Port GPU and TPU kernels, and see the evidence.

    Exit status: 0 fine; 1 an error finding, or a result that is not verified; 2 could not run.
    """


@app.command()
def serve(stdio: Annotated[bool, Option("--stdio", hidden=True)] = True) -> None:
    """Speak the Language Server Protocol over standard streams."""
    from lsp_server.lsp.stdio import serve_stdio

    serve_stdio()


@app.command()
def check(
    paths: Annotated[list[Path], Argument(help="Files or folders.")],
    deep: Annotated[bool, Option("--deep", help="Add what a save runs: the real compilers, and tracing.")] = False,
    target: Target = None,
    python: Python = "",
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Report findings."""
    Invocation(trust, json, python).carry_out(lambda call: commands.check(call, paths, target, deep))


@app.command()
def port(
    path: Annotated[Path, Argument(help="A CUDA file or folder, or a Python file.")],
    to: Annotated[Literal["hip", "pallas"], Option(help="The language of the port.")],
    args: Args = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="Not beside the source.")] = None,
    force: Annotated[bool, Option("--force", help="Overwrite what an earlier port left.")] = False,
    lines: Annotated[str | None, Option(metavar="FIRST-LAST", help="For Pallas: port only these lines.")] = None,
    tuning: Annotated[str | None, Option(metavar="NAME", help="For a HIP file: one change for CDNA.")] = None,
    target: Target = None,
    entry: Entry = None,
    inputs: Inputs = None,
    case: Case = None,
    seed: Seed = None,
    rtol: Rtol = None,
    atol: Atol = None,
    python: Python = "",
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Port to a new file, compile it, and run it beside the original."""
    options = Options(target, entry, inputs, case, tuple(args or ()), seed, rtol, atol)
    request = PortRequest(absolute(path), to, absolute(output) if output else None, options, tuning, _line_range(lines))
    Invocation(trust, json, python).carry_out(lambda call: commands.port(call, request, force))


@app.command()
def verify(
    original: Path,
    candidate: Path,
    args: Args = None,
    target: Target = None,
    entry: Entry = None,
    inputs: Inputs = None,
    case: Case = None,
    seed: Seed = None,
    rtol: Rtol = None,
    atol: Atol = None,
    python: Python = "",
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Compile a candidate, and run it beside the original."""
    options = Options(target, entry, inputs, case, tuple(args or ()), seed, rtol, atol)
    Invocation(trust, json, python).carry_out(lambda call: commands.verify(call, original, candidate, options))


@app.command()
def run(
    file: Path,
    args: Args = None,
    target: Target = None,
    entry: Entry = None,
    inputs: Inputs = None,
    case: Case = None,
    python: Python = "",
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Compile and run on a target. Passes on the program's output and exit status."""
    options = Options(target, entry, inputs, case, tuple(args or ()))
    Invocation(trust, json, python).carry_out(lambda call: commands.run(call, file, options))


@app.command()
def doctor(target: Target = None, python: Python = "", trust: Trust = False, json: Json = False) -> None:
    """Show the devices and tools that were found, and how to install the rest."""
    Invocation(trust, json, python).carry_out(lambda call: commands.doctor(call, target))


@app.command()
def targets(target: Target = None, trust: Trust = False, json: Json = False) -> None:
    """List the targets."""
    Invocation(trust, json).carry_out(lambda call: commands.targets(call, target))


@app.command()
def trust(
    path: Annotated[Path, Argument(help="The workspace.")] = Path(),
    revoke: Annotated[bool, Option("--revoke", help="Take the approval back.")] = False,
    json: Json = False,
) -> None:
    """Approve the programs, flags and hosts in the nearest lanewise.toml, until they change."""
    Invocation(False, json).carry_out(lambda call: commands.trust(call, path, revoke))
