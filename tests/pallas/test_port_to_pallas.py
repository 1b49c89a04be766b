"""The whole workflow, with real workers."""

from dataclasses import replace
from itertools import cycle

import pytest

from lanewise.chips import CHIPS, TPUS
from lanewise.errors import CannotRun
from lanewise.programs import CaseConvention, Entry, Module, PythonProgram
from lanewise.sources import Source
from lanewise.traced import Operation
from porting import jax_to_pallas
from porting.jax_to_pallas.operators import MATMULS, OPERATORS
from tests.pallas import kit
from tests.tpu_verdicts import WORDS, is_built
from workflows.port.jax_to_pallas import port_to_pallas
from workflows.workspace.requests import Options, PortRequest

pytestmark = pytest.mark.slow

CASES = ["attention", "linear_gelu", "rmsnorm", "softmax_ragged"]
WORKLOADS = ["cross_entropy_logits", "paged_decode", "sharded_mlp"]


@pytest.mark.parametrize(("name", "chip"), list(zip(CASES + WORKLOADS, cycle(TPUS))), ids=CASES + WORKLOADS)
async def test_a_case_is_verified(cases, workspace, tmp_path, name, chip):
    path = cases / ("pallas" if name in CASES else "workloads") / f"{name}.py"
    request = PortRequest(path, "pallas", tmp_path, Options(chip.name, seed=1))
    outcome = await port_to_pallas(request, workspace)
    assert outcome.verdict.endswith(WORDS), outcome.evidence.checks
    assert [file.path for file in outcome.files] == [tmp_path / f"{name}_pallas.py"]
    assert "gradients matched" in " ".join(check.detail for check in outcome.evidence.checks)
    figures, notes = outcome.estimates, " ".join(outcome.evidence.notes)
    assert figures.roofline <= min(figures.port, figures.original_at_best)
    assert "not measured" in notes
    assert "The backward pass has" in notes


@pytest.mark.parametrize(
    ("inputs", "result"),
    [
        ("x=f32[4096, 8192], w=f32[8192, 8192]", "jax.nn.relu(x @ w * 0.01 - 2.0)"),
        ("x=f32[64, 32, 96, 96], w=f32[128, 32, 3, 3]", "jnp.tanh(lax.conv(x, w, (1, 1), 'VALID'))"),
        ("x=f32[8, 64, 1024], w=f32[32, 64, 3]", "jax.nn.relu(lax.conv(x, w, (2,), 'SAME'))"),
    ],
    ids=["no gradient on small sums", "no result at a size of one", "a signal shorter than a block"],
)
async def test_what_smaller_sizes_hide_does_not_count_against_a_port(workspace, tmp_path, inputs, result):
    header = "import jax\nimport jax.numpy as jnp\nfrom jax import lax\n"
    (tmp_path / "f.py").write_text(f"{header}# lanewise: inputs({inputs})\ndef f(x, w):\n    return {result}\n")
    outcome = await port_to_pallas(PortRequest(tmp_path / "f.py", "pallas", None, Options(seed=1)), workspace)
    assert outcome.verdict.endswith(WORDS), outcome.evidence.checks


def ported_case(path, chip):
    module = Module(path, path.parent, path.stem)
    entry = Entry(module, "workload", CaseConvention(module, "create_inputs"))
    program = PythonProgram(entry, (Source(path, path.read_text()),))
    return kit.Ported(program, jax_to_pallas.port(program, kit.trace(program, chip), CHIPS[chip]), chip)


@pytest.mark.parametrize("chip", TPUS, ids=lambda chip: chip.name)
@pytest.mark.parametrize("name", CASES)
def test_a_case_is_one_kernel_that_builds_for_every_chip(cases, name, chip):
    ported = ported_case(cases / "pallas" / f"{name}.py", chip.name)
    port = ported.port
    outside = [step.primitive for step in port.plan.steps if isinstance(step, Operation)]
    assert len(port.plan.all_kernels) == 1
    assert not [name for name in outside if name in MATMULS or name in OPERATORS]
    ported.build()


@pytest.mark.parametrize(
    ("path", "elements"),
    [
        ("pallas/attention", 1024 * 1024),
        ("workloads/cross_entropy_logits", 512 * 4096),
        ("workloads/paged_decode", 2 * 8 * 2048),
    ],
)
def test_no_scores_logits_or_gathered_pages_exist_outside_kernels(cases, path, elements):
    assert ported_case(cases / f"{path}.py", "tpu-v6e").largest_outside_kernels() < elements


async def test_blocks_are_chosen_again_when_they_overflow(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(jax_to_pallas, "VMEM_SHARES", (100, 0.1))
    path = tmp_path / "wide.py"
    path.write_bytes(b"# lanewise: inputs(x=f32[8, 2500000])\r\ndef f(x):\r\n    return x.max(1)\r\n")
    monkeypatch.setattr("porting.jax_to_pallas.scheduler.MOST_INSTRUCTIONS", 1e9)
    monkeypatch.setattr("porting.jax_to_pallas.costs.STEP_SECONDS", 1)
    steps = []
    request = PortRequest(path, "pallas", options=Options("tpu-v5p", seed=1))
    outcome = await port_to_pallas(request, replace(workspace, progress=steps.append))
    assert steps.count("Choosing kernels and blocks") == 2
    assert is_built(outcome.evidence)
    assert outcome.files[0].newline == "\r\n"
    assert outcome.files[0].text.count("# lanewise: inputs(x=f32[8, 2500000])") == 1


async def test_a_function_that_raises_fails_on_its_line(workspace, tmp_path):
    path = tmp_path / "raises.py"
    path.write_text("# lanewise: inputs(x=f32[8, 4])\ndef f(x):\n    return x @ x\n")
    outcome = await port_to_pallas(PortRequest(path, "pallas"), workspace)
    assert (outcome.verdict, outcome.files) == ("failed", ())
    assert [(finding.span.path, finding.span.line) for finding in outcome.evidence.findings] == [(path, 3)]


async def test_cuda_is_refused(cases, workspace):
    with pytest.raises(CannotRun, match="is not Python"):
        await port_to_pallas(PortRequest(cases / "hip" / "reduce_mixed.cu", "pallas"), workspace)
