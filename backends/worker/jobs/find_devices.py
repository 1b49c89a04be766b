from backends.worker.context import Context
from backends.worker.devices import accelerators
from lanewise.jobs.probe import FindDevices


def run(job: FindDevices, context: Context) -> tuple[str, ...]:
    return accelerators()
