"""`port`: a new file in another language, with its evidence."""

import os
import tempfile
from pathlib import Path

from lanewise.errors import CannotRun
from lanewise.sources import Source
from lanewise.verdicts import Outcome
from workflows.files import Files, language_of
from workflows.native import tune_for_cdna
from workflows.requests import PortRequest
from workflows.settings import DIALECT_NAMES
from workflows.workspace import Workspace


async def port(request: PortRequest, workspace: Workspace) -> Outcome:
    """Nothing is written: an editor applies the files as an edit, and the command line calls `write`."""
    workspace.settings.target(request.to, request.options.target)
    language = "cuda" if os.path.isdir(request.path) else language_of(workspace.files.read(request.path))
    # Each porter is large, and is imported when it is first wanted.
    match language, request.to:
        case _, "hip" if request.tuning:
            if request.output_dir:
                raise CannotRun("A tuned file goes beside its source, where its headers are. Leave -o out.")
            outcome = await tune_for_cdna.apply(request.path, request.tuning, request.options, workspace)
        case _, "hip":
            from workflows.native.port_to_hip import port_to_hip

            outcome = await port_to_hip(request, workspace)
        case "python", "pallas":
            from workflows.python.port_to_pallas import port_to_pallas

            outcome = await port_to_pallas(request, workspace)
        case _:
            raise CannotRun(
                f"{request.path} cannot be ported to {DIALECT_NAMES[request.to]}. "
                "CUDA goes to HIP, and a JAX function goes to Pallas."
            )
    for file in outcome.files:
        if file.path.resolve() == request.path.resolve() and not is_current(file, workspace.files):
            raise CannotRun(f"The port would replace its own source, {request.path}. Name another folder with -o.")
    return outcome


def is_current(file: Source, files: Files) -> bool:
    existing = files.find(file.path)
    return existing is not None and existing.text == file.text


def in_the_way(outcome: Outcome, files: Files) -> list[Path]:
    """What delivering the port would overwrite. A file that already has the port's text loses nothing."""
    taken = (file for file in outcome.files if files.exists(file.path) or os.path.lexists(file.path))
    return [file.path for file in taken if not is_current(file, files)]


def write(outcome: Outcome, *, force: bool) -> None:
    files = Files()
    if (taken := in_the_way(outcome, files)) and not force:
        raise CannotRun(
            f"Nothing was written, because the port would overwrite {', '.join(map(str, taken))}. "
            "Pass --force, or name another folder with -o."
        )
    for file in outcome.files:
        if not is_current(file, files):
            try:
                _replace(file)
            except OSError as error:
                raise CannotRun(f"Cannot write {file.path}: {error.strerror}. Name another folder with -o.") from None


def _replace(file: Source) -> None:
    """By rename, so that a full disk leaves no half file and a link is never written through."""
    file.path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.path.parent, prefix=".lanewise-") as folder:
        draft = Path(folder, file.path.name)
        draft.write_bytes(file.saved_text.encode(errors="replace"))
        draft.replace(file.path)
