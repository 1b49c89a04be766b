"""Figures from earlier runs, by source, chip, inputs and the versions of the tools. It is safe to delete."""

import contextlib
from pathlib import Path

import platformdirs
from pydantic import ValidationError

from lanewise.sources import Source
from workflows.loop.candidates import FORMAT_VERSION, Figure
from workflows.writing import replace_file


def _path(key: str) -> Path:
    return platformdirs.user_cache_path("lanewise") / f"figures-{FORMAT_VERSION}" / f"{key}.json"


def recall(key: str) -> Figure | None:
    with contextlib.suppress(OSError, ValidationError):
        return Figure.model_validate_json(_path(key).read_bytes())
    return None


def remember(key: str, figure: Figure) -> None:
    with contextlib.suppress(OSError):
        replace_file(Source(_path(key), figure.model_dump_json()))
