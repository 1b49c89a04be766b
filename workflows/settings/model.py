"""What `lanewise.toml` may say."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from analyzers.rules.catalogue import catalogue, no_such_code
from lanewise.chips import CHIPS
from lanewise.findings import Severity

FORMAT_VERSION = 1


def _known_chip(name: str) -> str:
    if name not in CHIPS:
        raise ValueError(f"`{name}` is no chip that Lanewise knows. Choose from {', '.join(CHIPS)}")
    return name


def _known_code(code: str) -> str:
    if code not in catalogue():
        raise ValueError(no_such_code(code))
    return code


def _readable_version(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(f"this Lanewise reads settings up to version {FORMAT_VERSION}. Upgrade it")
    return version


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class Defaults(_Table):
    """The target for each kind of kernel when none is chosen."""

    cuda: str = "h100"
    hip: str = "mi300x"
    pallas: str = "tpu-v6e"


class TargetSettings(_Table):
    chip: Annotated[str, AfterValidator(_known_chip)]
    transport: Literal["local", "ssh"] = "local"
    host: str = ""
    ssh_options: list[str] = []
    python: str = ""
    emulate: bool | None = None
    """Unless it is set, local targets may emulate and remote ones may not."""

    @model_validator(mode="after")
    def _host_goes_with_ssh(self) -> Self:
        if self.transport == "ssh" and not self.host:
            raise ValueError("an ssh target needs a `host`")
        if self.transport == "local" and (self.host or self.ssh_options):
            raise ValueError('a target with a `host` needs `transport = "ssh"`')
        if self.host.startswith("-"):
            raise ValueError("a `host` cannot start with `-`. Options go in `ssh_options`")
        return self


class LimitSettings(_Table):
    """For each job."""

    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 120
    memory_mb: Annotated[int, Field(gt=0)] = 8192


class BuildSettings(_Table):
    """For CUDA and HIP files that no compile database lists."""

    flags: list[str] = []
    compile_commands: str = ""


class CaseSettings(_Table):
    """Example inputs for a Python file."""

    file: str
    entry: str = ""
    function: str = ""
    test: str = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.function) == bool(self.test):
            raise ValueError("a case needs either `function` or `test`")
        if self.test and "::" not in self.test:
            raise ValueError("`test` is written as pytest writes it: `tests/test_norm.py::test_small`")
        return self


class SettingsFile(_Table):
    version: Annotated[int, Field(ge=1), AfterValidator(_readable_version)] = FORMAT_VERSION
    python: str = ""
    defaults: Defaults = Field(default_factory=Defaults)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    build: BuildSettings = Field(default_factory=BuildSettings)
    targets: dict[str, TargetSettings] = {}
    cases: dict[str, CaseSettings] = {}
    severity: dict[Annotated[str, AfterValidator(_known_code)], Literal[Severity, "off"]] = {}
