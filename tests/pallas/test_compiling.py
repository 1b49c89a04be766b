import asyncio
import sys
from dataclasses import astuple

import pytest

from backends.toolchains import tpu
from lanewise.chips import TPUS
from lanewise.errors import Unavailable
from lanewise.jobs.tpu import CompileForTpu
from tests.pallas import kit
from workflows.python.compiling import compile_check, compile_for_tpu

KERNEL = """
    from jax.experimental import pallas as pl

    def kernel(x_ref, out_ref):
        x = x_ref[...]
        out_ref[...] = {body}

    def f(x):
        spec = pl.BlockSpec({block}, lambda i: (i, 0))
        return pl.pallas_call(kernel, x, grid=(2,), in_specs=[spec], out_specs=spec, interpret=True)(x)
"""


def compiled(folder, body="2 * x", block=(128, 256), shape=(256, 256)):
    """The result, and the text of each line that has an error."""
    program = kit.write_program(folder, KERNEL.format(body=body, block=block), f"x=f32{list(shape)}")
    target = kit.target("tpu-v5e")
    result = asyncio.run(compile_for_tpu(CompileForTpu(program, target.tpu), target, kit.InProcess(folder)))
    return result, [(error.code, program.main.line(error.span.line).split()[0]) for error in result.errors]


@pytest.mark.parametrize("chip", TPUS, ids=lambda chip: chip.name)
def test_questions_about_the_device_answer_for_the_chip(chip):
    import jax
    from jax.experimental.pallas import tpu as pltpu

    with tpu.as_chip(chip):
        info, device = pltpu.get_tpu_info(), jax.devices("tpu")[0]
        assert (jax.default_backend(), device.platform, device.device_kind) == ("tpu", "tpu", chip.device_kind)
    assert (jax.default_backend(), jax.devices()[0].device_kind) == ("cpu", "cpu")
    assert (str(info.chip_version), info.num_cores, info.vmem_capacity_bytes) == (chip.arch, chip.cores, chip.vmem)
    assert (info.mxu_column_size, info.num_mxus) == (chip.mxu_size, chip.mxus)
    assert (info.bf16_ops_per_second, info.int8_ops_per_second) == (chip.bf16_flops, chip.int8_ops)
    assert info.mem_bw_bytes_per_second == chip.hbm_bytes_per_second
    assert (info.sparse_core and astuple(info.sparse_core)[:5]) == (chip.sparse_core and astuple(chip.sparse_core))


@pytest.mark.slow
@pytest.mark.needs("libtpu")
@pytest.mark.parametrize("body", ["x.astype(jnp.float16).astype(jnp.float32) * 3", "x[::2, ::3].sum() + x"])
def test_mosaics_own_errors_land_on_the_operation(tmp_path, body):
    result, errors = compiled(tmp_path, body)
    assert errors == [("compile-error", "out_ref[...]")]
    assert "%" not in result.errors[0].message


def test_blocks_over_the_whole_of_vmem_are_not_given_to_the_compiler(tmp_path):
    result, errors = compiled(tmp_path, block=(8192, 8192), shape=(16384, 8192))
    assert errors == [("vmem-overflow", "return")]
    assert "`x_ref` 2 x 256 MiB" in result.errors[0].message


@pytest.mark.slow
def test_without_libtpu_lowering_still_finds_what_it_can(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "libtpu", None)
    monkeypatch.delenv("TPU_LIBRARY_PATH", raising=False)
    with pytest.raises(Unavailable, match=r"pip install .jax\[tpu\]"):
        tpu.find()
    result, errors = compiled(tmp_path)
    assert "libtpu is not installed" in result.unavailable
    assert not errors
    assert compiled(tmp_path, "jnp.sort(x)")[1] == [("compile-error", "out_ref[...]")]
    assert set(compiled(tmp_path, block=(100, 256))[1]) == {("block-shape", "spec")}
    (guess,) = compiled(tmp_path, block=(2048, 1024), shape=(4096, 1024))[0].warnings
    assert (guess.code, guess.severity) == ("vmem-overflow", "warning")


@pytest.mark.slow
async def test_a_crash_is_a_finding(tmp_path, workspace):
    program = kit.write_program(tmp_path, "import os\n\ndef f(x):\n    os.abort()", "x=f32[8]")
    evidence = await compile_check(program, workspace.settings.target("pallas", None), workspace)
    assert (evidence.status, [finding.code for finding in evidence.findings]) == ("failed", ["crash"])
