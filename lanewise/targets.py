"""A target is a chip and a place."""

from dataclasses import dataclass
from typing import Literal

from lanewise.chips import Chip, Gpu, Tpu
from lanewise.errors import CannotRun


@dataclass(frozen=True)
class Place:
    """Where a worker runs. Targets in the same place share one."""

    transport: Literal["local", "ssh"] = "local"
    host: str = ""
    ssh_options: tuple[str, ...] = ()
    python: str = ""
    """Empty for the default: Lanewise's own Python here, `python3` elsewhere."""

    @property
    def is_local(self) -> bool:
        return self.transport == "local"

    def __str__(self) -> str:
        return "this machine" if self.is_local else self.host


@dataclass(frozen=True)
class Target:
    name: str
    chip: Chip
    place: Place
    emulate: bool
    """Whether the emulator may stand in when the place has no such device."""

    @property
    def gpu(self) -> Gpu:
        if not isinstance(self.chip, Gpu):
            raise CannotRun(f"Target {self.name} is a TPU, and this needs a GPU. See `lanewise targets`.")
        return self.chip

    @property
    def tpu(self) -> Tpu:
        if not isinstance(self.chip, Tpu):
            raise CannotRun(f"Target {self.name} is a GPU, and this needs a TPU. See `lanewise targets`.")
        return self.chip
