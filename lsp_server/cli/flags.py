"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Target = Annotated[str | None, Option(metavar="NAME", help="A chip, or a target from lanewise.toml.")]
OriginalTarget = Annotated[str | None, Option(metavar="NAME", help="Where a CUDA or HIP original runs.")]
Trust = Annotated[bool, Option("--trust", help="Let lanewise.toml name programs, flags and hosts, this once.")]
NoModel = Annotated[bool, Option("--no-model", help="Leave out the model that lanewise.toml chooses.")]
Yes = Annotated[bool, Option("--yes", help="Run a model's code even where there is no sandbox.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Python = Annotated[str, Option(metavar="PATH", help="The Python that runs your code.", show_default=False)]
Entry = Annotated[str | None, Option(metavar="NAME", help="The function or kernel, where there are several.")]
Inputs = Annotated[str | None, Option(metavar="TEXT", help="Example inputs, such as 'x=f32[8, 128]'.")]
Case = Annotated[str | None, Option(metavar="NAME", help="Example inputs from a case in lanewise.toml.")]
Seed = Annotated[int | None, Option(min=0, max=2**31 - 1, metavar="N", help="Repeat the inputs of an earlier check.")]
Rtol = Annotated[float | None, Option(min=0, metavar="X", help="Your own relative tolerance.")]
Atol = Annotated[float | None, Option(min=0, metavar="X", help="Your own absolute tolerance.")]
Args = Annotated[list[str] | None, Argument(metavar="[-- ARGS]", help="The program's own arguments.")]
Folder = Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="Not beside the source.")]
Force = Annotated[bool, Option("--force", help="Overwrite an earlier result.")]
