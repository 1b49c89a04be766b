import importlib.util

from backends.worker.context import Context
from lanewise.jobs.probe import FindMissingPackages


def run(job: FindMissingPackages, context: Context) -> tuple[str, ...]:
    return tuple(name for name in job.names if not importlib.util.find_spec(name))
