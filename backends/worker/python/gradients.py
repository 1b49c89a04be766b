"""The gradients that are compared: those of a function's inputs, and of a Flax model's weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax

from backends.worker.python.arrays import is_floating
from backends.worker.python.examples import Example
from backends.worker.tracing.models import is_of_flax

_MOST_SAMPLES = 4099


def _kinds_of_weight() -> Any:
    """To a backward kernel, a running statistic is an operand like any other."""
    from flax import nnx

    return nnx.Any(nnx.Param, nnx.BatchStat)


def weights_of(example: Example) -> dict[str, Any]:
    """By name, in the order of their gradients."""
    if not is_of_flax(example.function, "Module"):
        return {}
    from flax import nnx

    found = nnx.to_flat_state(nnx.state(example.function, _kinds_of_weight()))
    arrays = {".".join(map(str, path)): weight.get_value() for path, weight in found}
    return {name: array for name, array in arrays.items() if is_floating(jax.numpy.result_type(array))}


def gradients_of(example: Example, arrays: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
    """Pulls `cotangents` back from the floating-point outputs to the floating-point inputs, and then the weights."""
    return outputs_and_gradients(example, arrays, cotangents)[1]


def outputs_and_gradients(
    example: Example, arrays: Sequence[Any], cotangents: Sequence[Any] | None = None
) -> tuple[Any, list[Any]]:
    """With no `cotangents`, the outputs stand in for them."""

    def floating_part(floats: list[Any], numbers: list[Any], weights: dict[str, Any]) -> tuple[list[Any], Any]:
        supply, model = iter(floats), with_weights(example, weights)
        given = [next(supply) if is_floating(x.dtype) else x for x in arrays]
        args, keywords = model.arguments(given)
        if numbers:
            called = replace(model, args=args, keywords=keywords).with_floats(numbers)
            args, keywords = called.args, called.keywords
        outputs = model.function(*args, **keywords)
        return [y for y in jax.tree.leaves(outputs) if is_floating(jax.numpy.result_type(y))], outputs

    weights = weights_of(example)
    inputs = [x for x in arrays if is_floating(x.dtype)]
    floats, pull_back, outputs = jax.vjp(floating_part, inputs, example.floats, weights, has_aux=True)
    given = zip(floats if cotangents is None else cotangents, floats, strict=True)
    of_inputs, of_numbers, of_weights = pull_back([_laid_out(each.astype(y.dtype), y) for each, y in given])
    return outputs, [*of_inputs, *of_numbers, *(_sample(of_weights[name]) for name in weights)]


def _laid_out(cotangent: Any, output: Any) -> Any:
    """On a mesh with explicit axes, the sharding is part of an array's type."""
    sharding = jax.typeof(output).sharding
    return jax.reshard(cotangent, sharding) if sharding.mesh.explicit_axes else cotangent


def with_weights(example: Example, weights: dict[str, Any]) -> Example:
    """The model is rebuilt around them, as it is under `nnx.grad`."""
    if not weights:
        return example
    from flax import nnx

    graph, state = nnx.split(example.function)
    model = nnx.merge(graph, state, copy=True)
    for path, weight in nnx.to_flat_state(nnx.state(model, _kinds_of_weight())):
        if (name := ".".join(map(str, path))) in weights:
            weight.set_value(weights[name])
    return replace(example, function=model)


def _sample(gradient: Any) -> Any:
    """The stride is odd, so that it does not keep to one column."""
    return gradient.reshape(-1)[:: gradient.size // _MOST_SAMPLES | 1]
