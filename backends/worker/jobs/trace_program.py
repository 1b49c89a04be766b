import re
from typing import Any

import jax

from backends.toolchains.tpu import as_chip
from backends.worker.context import Context
from backends.worker.python.examples import Example, is_array, load_example
from backends.worker.python.loading import attribute, import_module, users_code
from backends.worker.tracing.activations import with_activations
from backends.worker.tracing.arguments import Arguments, static, tree_template
from backends.worker.tracing.constants import with_constants
from backends.worker.tracing.flattening import Flattener, rewritten, with_names
from backends.worker.tracing.generalizing import most_general
from backends.worker.tracing.indexing import with_indexing
from backends.worker.tracing.models import attributes, instance_and_method
from backends.worker.tracing.origins import Assignments, users_stack
from backends.worker.tracing.symbols import Symbols
from lanewise.jobs.tpu import TraceProgram
from lanewise.spans import Span
from lanewise.traced import Block, Traced, Value


def run(job: TraceProgram, context: Context) -> Traced:
    module = job.program.entry.module
    constants: dict[Block, dict[Value, Any]] = {}

    def trace(shapes: list[jax.ShapeDtypeStruct], symbols: Symbols) -> Block:
        flattener = Flattener(symbols, lambda equation: users_stack(equation, context.tree))
        block = flattener.block(jax.make_jaxpr(arguments.call)(*shapes), (Span(module.path),))
        constants[block] = flattener.constants
        return block

    with as_chip(job.chip), users_code(module, context):
        example = load_example(job.program.entry, shapes_only=True)
        arguments, result = _arguments_and_result(example)
        body, guess = most_general(trace, arguments.shapes)

    is_class = isinstance(attribute(module, job.program.entry.name), type)
    instance, method = instance_and_method(example.function) if is_class else (None, "")
    held = dict(attributes(instance)) if is_class else {}
    namespace, closed_over = held | vars(import_module(module)), constants[body]
    body = rewritten(body, lambda block: with_indexing(with_activations(with_constants(block, closed_over, namespace))))
    body = _named(body, arguments, Assignments(job.program.sources))
    leaves = list(zip(body.inputs, arguments.inputs, strict=True))
    sizes = Symbols(guess.values)
    return Traced(
        body,
        accesses=tuple(leaf.access for leaf in arguments.inputs),
        numbers=tuple(value for value, leaf in leaves if type(leaf.value) is float),
        statics=arguments.statics + tuple(static(access, x) for access, x in held.items() if not is_array(x)),
        method=method,
        signature=arguments.signature,
        arguments=arguments.template,
        result=tree_template(result, [f"{{{number}}}" for number in range(len(body.outputs))]),
        symbols=guess.values,
        bounds=tuple((sizes.size(high), sizes.size(low)) for high, low in guess.tightest_bounds),
    )


def _arguments_and_result(example: Example) -> tuple[Arguments, Any]:
    """Floats are inputs unless the function needs their values."""
    try:
        arguments = Arguments(example, floats=True)
        return arguments, jax.eval_shape(arguments.call, *arguments.shapes)
    except Exception:
        arguments = Arguments(example, floats=False)
        return arguments, jax.eval_shape(arguments.call, *arguments.shapes)


def _named(body: Block, arguments: Arguments, assignments: Assignments) -> Block:
    body = rewritten(body, lambda block: with_names(block, assignments.names(list(block.operations))))
    # `params["w"]` is called `w`, and `layers[0]` is called `layers_0`.
    tails = (re.findall(r"[^\W\d]\w*[\W\d]*$", leaf.access)[0] for leaf in arguments.inputs)
    names = ["_".join(re.findall(r"\w+", tail)) for tail in tails]
    held = {op.result.id: op.params["source"].rpartition(".")[2] for op in body.operations if op.params.get("source")}
    given = {value.id: name for value, name in zip(body.inputs, names, strict=True)}
    return with_names(body, given | {number: name.lower() for number, name in held.items() if name.isidentifier()})
