"""Runs JAX's own SparseCore tests, which state what the hardware does, on the interpreter.

    python benchmarks/sparsecore_suite.py JAX/tests/pallas/tpu_sparsecore_pallas_test.py [--chip tpu-v6e] [-k WORD]

Take the file from the release of JAX that is installed. It needs absl-py and hypothesis. A test counts when libtpu
compiles every kernel that it launches. A gather of 8,192 rows of 128 is timed at the end.
"""

import argparse
import os
import sys
import time
import unittest
from collections import Counter
from unittest import mock

from backends.toolchains.offline import go_offline

go_offline()

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax._src.pallas import mpmd  # noqa: E402
from jax.experimental import pallas as pl  # noqa: E402
from jax.experimental.pallas import tpu as pltpu  # noqa: E402
from jax.experimental.pallas import tpu_sc as plsc  # noqa: E402
from jax_suites import load_tests, on_a_tpu  # noqa: E402

from backends.toolchains import tpu  # noqa: E402
from backends.worker.sparsecore import hook  # noqa: E402
from lanewise.chips import CHIPS  # noqa: E402
from lanewise.errors import Faulted, Unavailable  # noqa: E402


class Launches:
    """Has libtpu compile each kernel that the interpreter is given."""

    def __init__(self, chip):
        self._mesh = jax.sharding.Mesh([tpu.absent_device(chip)], ("chip",))
        self.count, self.refusal = 0, ""

    def compile(self, context, params):
        self.count += 1
        has_semaphores = any(
            jnp.issubdtype(x.dtype, jax.dtypes.extended) for x in (*context.avals_in, *context.avals_out)
        )
        if has_semaphores or getattr(context.module_context.axis_context, "manual_axes", None):
            return  # Such a kernel cannot be compiled by itself, so it is taken to compile.
        sharding = jax.NamedSharding(self._mesh, jax.P())
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding) for x in context.avals_in]
        try:
            # The extra argument names the device for a kernel that has no input.
            launch = jax.jit(lambda _, *arrays: mpmd.mpmd_map_p.bind(*arrays, **params), keep_unused=True)
            launch.lower(jax.ShapeDtypeStruct((), jnp.int32, sharding=sharding), *shapes).compile()
        except Exception as error:
            self.refusal = " ".join(str(error).split())
            raise


def outcome(test, launches):
    launches.count, launches.refusal = 0, ""
    try:
        with hook.sparsecore_interpreter():
            test.debug()
    except unittest.SkipTest:
        return "skipped by the suite", ""
    except Unavailable as refusal:
        return "refused by name", str(refusal)
    except Faulted as fault:
        return "fault reported", f"line {fault.findings[0].span.line}: {fault} [{fault.findings[0].code}]"
    except Exception as error:
        if launches.refusal:
            return "does not compile", launches.refusal
        kind = "WRONG" if isinstance(error, AssertionError) else "other error"
        return kind, f"{type(error).__name__}: {' '.join(str(error).split())}"
    finally:
        test.doCleanups()
    return ("passed", "") if launches.count and not launches.refusal else ("launches no kernel that compiles", "")


def time_gather():
    def kernel(table_hbm, ids_hbm, out_hbm):
        pltpu.emit_pipeline(
            lambda ids, out: pltpu.sync_copy(table_hbm.at[ids], out),
            grid=(64,),
            in_specs=[pl.BlockSpec((128,), lambda i: (i,))],
            out_specs=[pl.BlockSpec((128, 128), lambda i: (i, 0))],
            core_axis_name=("core", "subcore"),
            dimension_semantics=(pltpu.PARALLEL,),
        )(ids_hbm, out_hbm)

    random = np.random.default_rng(0)
    table, ids = random.standard_normal((10000, 128), np.float32), random.integers(10000, size=8192, dtype=np.int32)
    mesh, start = plsc.VectorSubcoreMesh(core_axis_name="core", subcore_axis_name="subcore"), time.monotonic()
    worked = time.process_time()
    with hook.sparsecore_interpreter():
        rows = np.asarray(pl.kernel(kernel, jax.ShapeDtypeStruct((8192, 128), table.dtype), mesh=mesh)(table, ids))
    seconds, worked = time.monotonic() - start, time.process_time() - worked
    np.testing.assert_array_equal(rows, table[ids])
    print(
        f"A gather of 8,192 rows of 128, with tracing: {seconds:.2f} s, or {worked:.2f} s of CPU, at a load of "
        f"{os.getloadavg()[0]:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests")
    parser.add_argument("--chip", default="tpu-v6e")
    parser.add_argument("-k", default="", help="only tests whose name holds this")
    options = parser.parse_args()
    chip, sys.argv[1:] = CHIPS[options.chip], []
    launches, counts = Launches(chip), Counter()
    with tpu.as_chip(chip):
        tests = load_tests(options.tests)
        with on_a_tpu(), mock.patch.object(hook, "_refuse_what_a_tpu_would", launches.compile):
            for test in tests:
                if options.k in test.id():
                    kind, detail = outcome(test, launches)
                    counts[kind] += 1
                    if detail:
                        print(f"{kind}: {test.id().partition('.')[2].split()[0]}: {detail[:300]}", flush=True)
        counted = sum(counts[kind] for kind in ("passed", "refused by name", "fault reported", "WRONG", "other error"))
        print(f"jax {jax.__version__}, {chip.name}: {dict(counts)}")
        print(f"Passed {counts['passed']} of the {counted} that compile ({counts['passed'] / max(counted, 1):.1%})")
        time_gather()


if __name__ == "__main__":
    main()
