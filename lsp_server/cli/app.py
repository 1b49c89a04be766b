"""The `lanewise` command line. Each command is a file in `commands`, and a line here."""

from typing import Annotated

import typer
from typer import Option

from lanewise import __version__
from lsp_server.cli.commands import (
    assist,
    batch,
    check,
    doctor,
    explain,
    generate_test,
    mcp,
    optimize,
    port,
    profile,
    run,
    serve,
    targets,
    test,
    trust,
    tune,
    verify,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lanewise {__version__}")
        raise typer.Exit


@app.callback()
def lanewise(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Port GPU and TPU kernels, and see the evidence.

    Exit status: 0 fine; 1 an error finding, or a result that is not verified; 2 could not run.
    """


app.command()(serve.serve)
app.command()(check.check)
app.command()(port.port)
app.command()(verify.verify)
app.command()(batch.batch)
app.command()(run.run)
app.command()(test.test)
app.command()(generate_test.generate_test)
app.command()(profile.profile)
app.command()(explain.explain)
app.command()(tune.tune)
app.command()(optimize.optimize)
app.command()(assist.write)
app.command()(assist.fix)
app.command()(assist.describe)
app.command()(mcp.mcp)
app.command()(doctor.doctor)
app.add_typer(targets.app, name="targets")
app.command()(trust.trust)
