from dataclasses import replace

import numpy as np

from backends.toolchains.tpu import as_chip
from backends.worker.context import Context
from backends.worker.python.arrays import distance, pack, unpack
from backends.worker.python.examples import load_example
from backends.worker.python.loading import users_code
from backends.worker.python.reference import Reference, nudged
from lanewise.jobs.trials import Expected, ShakeOriginal

_RUNS = 12


def run(job: ShakeOriginal, context: Context) -> Expected:
    entry, random = job.original.entry, np.random.default_rng(job.seed)
    trial, results = job.expected.trial, job.expected.results
    inputs, outputs = list(map(unpack, trial.inputs)), list(map(unpack, results.outputs + results.gradients))
    errors = list(map(unpack, job.expected.own_errors))
    with as_chip(job.chip), users_code(entry.module, context), np.errstate(all="ignore"):
        reference = Reference(load_example(entry, shapes_only=True))
        for _ in range(_RUNS):
            nearby = [nudged(x, random) for x in inputs]
            _, others = reference.first_outputs(nearby)
            others += (
                reference.gradients(nearby, list(map(unpack, trial.cotangents)))
                if results.gradients and trial.cotangents
                else []
            )
            for at, (output, other) in enumerate(zip(outputs, others, strict=True)):
                errors[at] = np.maximum(errors[at], distance(output, [other]))
    return replace(job.expected, own_errors=tuple(map(pack, errors)))
