import time
from concurrent import futures
from dataclasses import replace
from typing import Any

import jax

from backends.toolchains import tpu
from backends.worker.context import Context
from backends.worker.mosaic.errors import cause, explain, vmem_overflow
from backends.worker.mosaic.estimates import xla_estimate
from backends.worker.mosaic.kernels import KernelWatch
from backends.worker.python.examples import load_example
from backends.worker.python.loading import users_code
from lanewise.errors import Unavailable
from lanewise.jobs.tpu import Compilation, CompileForTpu, XlaEstimate
from lanewise.programs import PythonProgram
from lanewise.spans import Span

# From the start of the job. An estimate is not worth the risk of running into the job's own limit.
_BASELINE_SECONDS = 90


def run(job: CompileForTpu, context: Context) -> Compilation:
    deadline = time.monotonic() + _BASELINE_SECONDS
    # Errors are traced back to their equation through JAX's own frames.
    jax.config.update("jax_traceback_filtering", "off")
    try:
        device, result = tpu.absent_device(job.chip), Compilation(f"libtpu {tpu.find().version}")
    except Unavailable as missing:
        device, result = None, Compilation("", unavailable=str(missing))
    watch, home = KernelWatch(context.tree), Span(job.program.main.path)
    with tpu.as_chip(job.chip), watch.watching():
        traced = _traced(job.program, device, context)
        calls = list(watch.calls(traced.jaxpr.jaxpr))
        result = replace(result, kernels=len(calls))
        # Mosaic would work on such blocks for minutes before it said the same.
        hopeless = [call for call in calls if sum(buffer.bytes for buffer in call.buffers) > job.chip.vmem]
        if hopeless:
            return replace(result, errors=tuple(vmem_overflow(call, job.chip, home) for call in hopeless))
        baseline = _traced(job.baseline, device, context) if job.baseline and device else None
        try:
            lowered = traced.lower(lowering_platforms=("tpu",))
            if not device:
                return result
            compared = futures.ThreadPoolExecutor().submit(_estimate, baseline) if baseline else None
            result = replace(result, estimate=xla_estimate(lowered.compile()))
        except Exception as error:
            return replace(result, errors=tuple(explain(error, calls, job.chip, context.tree, home)))
        return replace(result, baseline=_awaited(compared, deadline)) if compared else result


def _traced(program: PythonProgram, device: Any, context: Context) -> Any:
    with users_code(program.entry.module, context):
        example = load_example(program.entry, shapes_only=True)
        sharding = jax.sharding.SingleDeviceSharding(device) if device else None
        return jax.jit(example.call).trace(*(shape.update(sharding=sharding) for shape in example.shapes))


def _estimate(traced: Any) -> XlaEstimate:
    return xla_estimate(traced.lower(lowering_platforms=("tpu",)).compile())


def _awaited(estimate: "futures.Future[XlaEstimate]", deadline: float) -> XlaEstimate | str:
    try:
        return estimate.result(max(0, deadline - time.monotonic()))
    except futures.TimeoutError:
        return f"it was still compiling after {_BASELINE_SECONDS} s."
    except Exception as error:
        return cause(error)
