from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from backends.worker.context import Context
from backends.worker.mosaic.meshes import as_chips
from backends.worker.python.arrays import Values, distance, pack, unpack
from backends.worker.python.examples import Example, load_example
from backends.worker.python.reference import Reference, nudged
from backends.worker.python.user_modules import users_code
from lanewise.jobs.trials import Expected, ShakeOriginal

_AXES = (None, -1, -2) * 4


def run(job: ShakeOriginal, context: Context) -> tuple[Expected, ...]:
    entry = job.original.entry
    with as_chips(job.chip, entry.devices), users_code(entry.module, context), np.errstate(all="ignore"):
        example = load_example(entry, shapes_only=True)
        return tuple(_shaken(each, example, job.seed) for each in job.trials)


def _shaken(expected: Expected, example: Example, seed: int) -> Expected:
    trial, results, random = expected.trial, expected.results, np.random.default_rng(seed)
    inputs, outputs = list(map(unpack, trial.inputs)), list(map(unpack, results.outputs + results.gradients))
    errors, reference = list(map(unpack, expected.own_errors)), Reference(example.choosing(trial.variation.choices))
    cotangents = list(map(unpack, trial.cotangents)) if results.gradients and trial.cotangents else None

    def runs() -> Iterator[list[Values]]:
        for axis in _AXES:
            nearby = [nudged(x, random, axis=axis) for x in inputs]
            yield reference.first_outputs(nearby)[1] + (reference.gradients(nearby, cotangents) if cotangents else [])
        if wider := reference.with_wider_weights(inputs, cotangents, trial.variation.values):
            yield wider

    for others in runs():
        for at, (output, other) in enumerate(zip(outputs, others, strict=True)):
            errors[at] = np.maximum(errors[at], distance(output, [other]))
    return replace(expected, own_errors=tuple(map(pack, errors)))
