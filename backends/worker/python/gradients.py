"""The gradients that are compared: those of a function's inputs, and of a Flax model's weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax

from backends.worker.python.arrays import is_floating
from backends.worker.python.examples import Example
from backends.worker.tracing.models import is_of_flax

_MOST_SAMPLES = 4099


def weights_of(example: Example) -> dict[str, Any]:
    """By name, in the order of their gradients."""
    if not is_of_flax(example.function, "Module"):
        return {}
    from flax import nnx

    found = nnx.to_flat_state(nnx.state(example.function, nnx.Param))
    arrays = {".".join(map(str, path)): weight.get_value() for path, weight in found}
    return {name: array for name, array in arrays.items() if is_floating(jax.numpy.result_type(array))}


def gradients_of(example: Example, arrays: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
    """Pulls `cotangents` back from the floating-point outputs to the floating-point inputs, and then the weights."""

    def floating_part(floats: list[Any], weights: dict[str, Any]) -> list[Any]:
        supply = iter(floats)
        outputs = _with_weights(example, weights).call(*(next(supply) if is_floating(x.dtype) else x for x in arrays))
        return [y for y in jax.tree.leaves(outputs) if is_floating(jax.numpy.result_type(y))]

    weights = weights_of(example)
    outputs, pull_back = jax.vjp(floating_part, [x for x in arrays if is_floating(x.dtype)], weights)
    of_inputs, of_weights = pull_back([each.astype(y.dtype) for each, y in zip(cotangents, outputs, strict=True)])
    return [*of_inputs, *(_sample(of_weights[name]) for name in weights)]


def _with_weights(example: Example, weights: dict[str, Any]) -> Example:
    """The model is rebuilt around them, as it is under `nnx.grad`."""
    if not weights:
        return example
    from flax import nnx

    graph, state = nnx.split(example.function)
    model = nnx.merge(graph, state, copy=True)
    for path, weight in nnx.to_flat_state(nnx.state(model, nnx.Param)):
        if (name := ".".join(map(str, path))) in weights:
            weight.set_value(weights[name])
    return replace(example, function=model)


def _sample(gradient: Any) -> Any:
    """The stride is odd, so that it does not keep to one column."""
    return gradient.reshape(-1)[:: gradient.size // _MOST_SAMPLES | 1]
