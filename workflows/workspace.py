"""What every workflow is given: the user's files and settings, workers, and a way to tell how it is going."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from backends.worker.client import OnOutput, Workers
from lanewise.jobs import DataFile, Job, R
from lanewise.targets import Target
from workflows.files import Files
from workflows.settings import Settings


@dataclass(frozen=True)
class Workspace:
    files: Files
    settings: Settings
    workers: Workers
    progress: Callable[[str], None] = lambda step: None
    output: OnOutput = lambda stream, data: None

    async def run(
        self,
        job: Job[R],
        target: Target,
        *,
        show_output: bool = False,
        seconds: float | None = None,
        data: Iterable[DataFile] = (),
    ) -> R:
        """Runs a job in the target's place, with `data` staged beside its sources.

        Raises `Unavailable` when a tool is missing there, and `Faulted` when the user's code raises, crashes or
        outruns a limit (with the code `crash`, `timeout`, `memory-limit` or `disk-limit`).
        """
        limits = self.settings.limits if seconds is None else replace(self.settings.limits, seconds=seconds)
        worker = await self.workers.at(target.place, self.progress)
        return await worker.run(job, limits, self.progress, self.output if show_output else None, data)
