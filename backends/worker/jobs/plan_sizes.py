from backends.toolchains.tpu import as_chip
from backends.worker.context import Context
from backends.worker.python.examples import load_example
from backends.worker.python.loading import users_code
from backends.worker.python.sizing import Planner
from lanewise.jobs.trials import Plan, PlanSizes


def run(job: PlanSizes, context: Context) -> Plan:
    entry = job.candidate.entry
    with as_chip(job.chip), users_code(entry.module, context):
        planner = Planner(load_example(entry, shapes_only=True))
        return planner.plan()
