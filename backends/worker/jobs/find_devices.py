from backends.worker.context import Context
from backends.worker.devices import accelerators
from lanewise.jobs.probe import Device, FindDevices


def run(job: FindDevices, context: Context) -> tuple[Device, ...]:
    return accelerators()
