"""A test of a JAX or Pallas function."""

import os
from pathlib import Path

from lanewise.chips import Tpu
from lanewise.programs import CaseConvention, CaseFunction, CaseSignature, Entry, Module
from lanewise.signatures import DEFAULT_INTEGER_BOUND, ArrayExample, parse_signature
from lanewise.sources import Source
from porting.pytests import filled


def python_test(path: Path, kernel: Entry, reference: Entry, chip: Tpu, smaller: dict[int, int]) -> Source:
    """`smaller` says what sizes become where there is no TPU. The reference's case must not be a captured call."""

    def load(module: Module, name: str) -> str:
        return f"load({os.path.relpath(module.path, path.parent)!r}, {module.name!r}).{name}"

    def function(entry: Entry) -> str:
        if entry.name not in ("Model", "ModelNew"):
            return load(entry.module, entry.name)
        return f"{load(entry.module, entry.name)}(*{load(reference.module, 'get_init_inputs')}()).forward"

    match case := reference.case:
        case CaseSignature():
            signature = parse_signature(case.text)
            inputs = f"{_source_of(signature.args)}, {_source_of(signature.keywords)}"
        case CaseFunction() | CaseConvention():
            inputs = f"as_arguments({load(case.module, case.name)}())"
        case _:
            raise ValueError("a captured call cannot be written out")
    text = filled(
        "jax_test.py.in",
        subject=f"{kernel.name} in {kernel.module.path.name}".replace("\\", "").replace('"', ""),
        kernel=function(kernel),
        reference=function(reference),
        inputs=inputs,
        topology=repr(chip.topology),
        device_kind=repr(chip.device_kind),
        cores=repr(chip.cores),
        smaller=repr(smaller),
    )
    return Source(path, text)


def _source_of(value: object) -> str:
    match value:
        case ArrayExample(dtype, shape, below):
            bound = below or (DEFAULT_INTEGER_BOUND if "int" in dtype else None)
            return f'draw("{dtype}", {shape}{f", below={bound}" if bound else ""})'
        case dict():
            return "{" + ", ".join(f"{key!r}: {_source_of(item)}" for key, item in value.items()) + "}"
        case list():
            return f"[{', '.join(map(_source_of, value))}]"
        case tuple():
            return f"({', '.join(map(_source_of, value))}{',' * (len(value) == 1)})"
    return repr(value)
