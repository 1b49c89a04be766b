"""What a task is to achieve, and what a candidate must do to be promoted. The user may edit it between runs."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lanewise.errors import CannotRun
from lanewise.sources import Source
from workflows.files import Files
from workflows.settings.reading import describe_mistakes
from workflows.writing import replace_file

FILE_NAME = "contract.toml"


class Contract(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    version: Literal[1] = 1
    objective: str = Field("Make the kernels faster.", description="For the model.")
    constraints: list[str] = Field(
        ["Keep the entry point's name, signature and results."], description="For the model."
    )
    validation: str = Field(
        "", description="A command that must pass, in a copy of the project with the candidate in place."
    )
    least_gain: Annotated[float, Field(ge=0, lt=1)] = Field(
        0.02, description="How much better than the best a verified candidate must be."
    )
    goal: Annotated[float, Field(ge=0)] = Field(0, description="Stop at this speed-up; 0 for none.")
    near_roofline: Annotated[float, Field(gt=0)] = Field(0.9, description="Stop at this share of the chip's peak.")


def settle_contract(folder: Path, terms: dict[str, Any]) -> Contract:
    """What the folder holds, with `terms` over it. The file is written only if that changes something."""
    path, files = folder / FILE_NAME, Files()
    try:
        old = Contract.model_validate(tomllib.loads(files.read(path).text)) if files.exists(path) else None
        new = Contract.model_validate({**(old.model_dump() if old else {}), **terms})
    except tomllib.TOMLDecodeError as error:
        raise CannotRun(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise CannotRun(f"{path}: {describe_mistakes(error)}") from None
    if new != old:
        rows = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            + (f"  # {words}" if (words := Contract.model_fields[key].description) else "")
            for key, value in new.model_dump().items()
        )
        replace_file(Source(path, "\n".join([*rows, ""])))
    return new
