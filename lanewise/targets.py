"""A target is a chip and a place."""

from dataclasses import dataclass
from typing import Literal

from lanewise.chips import Chip, Gpu, Tpu
from lanewise.errors import CannotRun

Transport = Literal["local", "ssh", "tpu-vm", "slurm", "ray"]


@dataclass(frozen=True)
class Place:
    """Where a worker runs. Targets in the same place share one."""

    transport: Transport = "local"
    host: str = ""
    """For a scheduler, the login or head node; empty if its commands work on this machine."""
    ssh_options: tuple[str, ...] = ()
    python: str = ""
    """Empty for the default: Lanewise's own Python here, `python3` elsewhere."""
    setup: str = ""
    """Shell text that comes first, such as `module load rocm`."""
    container: tuple[str, ...] = ()
    """A command that runs the words after it in a container."""
    options: tuple[str, ...] = ()
    """For the transport's own program: `gcloud`, `srun` or the Ray relay."""
    never_ship: tuple[str, ...] = ()
    """Patterns for secret files, beyond the usual ones."""
    silence_seconds: float = 60
    """Either end gives the other up after this long without a byte."""
    queue_seconds: float = 3600
    idle_seconds: float = 60
    """A scheduler gets its allocation back after this long without a job."""
    slot: int = 0
    """Each slot of a scheduler is an allocation of its own."""

    @property
    def is_local(self) -> bool:
        """Whether the worker sees the user's own files."""
        return self.transport == "local" and not self.container

    @property
    def is_scheduled(self) -> bool:
        return self.transport in ("slurm", "ray")

    def __str__(self) -> str:
        if self.is_scheduled:
            return f"a {self.transport.title()} node" + (f" behind {self.host}" if self.host else "")
        return self.host or ("a container on this machine" if self.container else "this machine")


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
