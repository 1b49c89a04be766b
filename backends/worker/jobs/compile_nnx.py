"""Compiles a port's forward pass for a TPU, in evaluation mode and at the example's full size."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from backends.toolchains import tpu
from backends.worker.context import Context
from backends.worker.models.port.building import NEEDS_VALUES, build, called
from backends.worker.mosaic.errors import cause
from backends.worker.python.loading import users_code, users_line
from lanewise.errors import Faulted, Unavailable
from lanewise.findings import Finding
from lanewise.jobs.torch_models import CompileNnx
from lanewise.spans import Span

# XLA can search for minutes for a convolution's fastest schedule, and nothing here is going to run it.
_LEAST_EFFORT = {
    "exec_time_optimization_effort": -1.0,
    "memory_fitting_effort": -1.0,
    "xla_jf_convolution_performance_target": 0.0,
}


def run(job: CompileNnx, context: Context) -> str:
    module = job.program.entry.module
    sharding = jax.NamedSharding(jax.sharding.Mesh([tpu.absent_device(job.chip)], ("chip",)), jax.P())

    def placed(x: Any) -> jax.ShapeDtypeStruct:
        dtype = jnp.dtype(x.dtype) if isinstance(x.dtype, str) else x.dtype
        return jax.ShapeDtypeStruct(x.shape, jax.dtypes.canonicalize_dtype(dtype, True), sharding=sharding)

    def forward(state: Any, inputs: list[Any]) -> Any:
        return called(nnx.merge(graph, state, copy=True), job.example, inputs)[0]

    with users_code(module, context):
        graph, state = _without_weights(job)
        try:
            program = jax.jit(forward, out_shardings=sharding).trace(
                jax.tree.map(placed, state), list(map(placed, job.example.inputs))
            )
        except NEEDS_VALUES as error:
            line = users_line(error, context) or Span(module.path)
            raise Unavailable(
                f"{line.brief} needs an array's values to choose a shape or a branch, so the port runs "
                "only outside `jit`. Use `jnp.where`, `lax.cond` or a fixed size there."
            ) from None
    try:
        _compile(program.lower(lowering_platforms=("tpu",)))
    except Exception as error:
        message = f"The compiler for {job.chip.name} refused this: {cause(error)}"
        raise Faulted(
            Finding(users_line(error, context) or Span(module.path), "compile-error", "error", "compiler", message)
        ) from None
    return f"libtpu {tpu.find().version}"


def _compile(lowered: Any) -> None:
    """Only what fails at the least effort is given the full one, which may be needed to fit it in memory."""
    try:
        lowered.compile(_LEAST_EFFORT)
    except Exception:
        lowered.compile()


def _without_weights(job: CompileNnx) -> tuple[Any, Any]:
    """Only their shapes are worked out, unless the constructor looks at values."""
    graphs = []

    def state() -> Any:
        model = build(job.program.entry, job.example, draws=True)
        model.eval()
        graph, state = nnx.split(model)
        graphs.append(graph)
        return state

    try:
        shapes = jax.eval_shape(state)
    except NEEDS_VALUES:
        shapes = state()
    return graphs[-1], shapes
