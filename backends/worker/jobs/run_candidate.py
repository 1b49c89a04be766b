"""Runs the candidate on each trial's inputs. What the original gave for them never comes here."""

from typing import Any

import jax

from backends.toolchains.tpu import as_chip
from backends.worker.context import Context
from backends.worker.python.arrays import pack, unpack
from backends.worker.python.examples import load_example
from backends.worker.python.gradients import gradients_of
from backends.worker.python.interpreting import fast_interpreter, refusing_races, strict_interpreter
from backends.worker.python.loading import users_code, with_constants
from backends.worker.sparsecore.hook import take_warnings
from lanewise.jobs.trials import Results, RunCandidate, Trial


def run(job: RunCandidate, context: Context) -> tuple[Results, ...]:
    entry = job.candidate.entry
    with as_chip(job.chip), users_code(entry.module, context), refusing_races(entry.module):
        example = load_example(entry, shapes_only=True)
        forward = jax.jit(lambda arrays: example.call(*arrays))
        backward = jax.jit(lambda arrays, weights: gradients_of(example, arrays, weights))

        def interpret(function: Any, *args: Any, strictly: bool = False) -> Any:
            if not strictly:
                try:
                    with fast_interpreter():
                        return jax.block_until_ready(function(*args))
                except Exception:
                    pass  # It knows no DMAs or semaphores. A real fault shows again in the strict one.
            with strict_interpreter(job.seed):
                return jax.block_until_ready(function(*args))

        def results(trial: Trial) -> Results:
            inputs = list(map(unpack, trial.inputs))
            with with_constants(entry.module, {} if trial.is_main else job.small_blocks):
                outputs, structure = jax.tree.flatten(interpret(forward, inputs, strictly=trial.is_strict))
            slopes = interpret(backward, inputs, list(map(unpack, trial.cotangents))) if trial.cotangents else ()
            return Results(str(structure), tuple(map(pack, outputs)), tuple(map(pack, slopes)), take_warnings())

        return tuple(map(results, job.trials))
