import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from backends.worker.python.examples import Example
from backends.worker.python.reference import Reference
from tests.verify.kit import evidence_of

pytestmark = pytest.mark.slow


@pytest.fixture
def emulate(workspace, tmp_path):
    async def check(original, candidate, inputs):
        evidence = await evidence_of(workspace, tmp_path, inputs, original, candidate)
        return next(each for each in evidence.checks if each.name == "emulate")

    return check


async def test_weights_keep_their_size_when_an_input_of_the_same_size_is_shrunk(emulate):
    text = """
        WEIGHTS = jax.random.normal(jax.random.key(0), (128, 16384))

        def f(x):
            return (x @ WEIGHTS).reshape(len(x), -1, 128).max(-1)
    """
    check = await emulate(text, text, inputs="x=f32[16384,128]")
    assert check.result == "passed", check.detail
    assert "16384" not in check.detail


@pytest.mark.parametrize(("padding", "result"), [((8, 8), "passed"), ((8, 0), "failed")])
async def test_a_block_may_reach_into_the_padding_that_it_declares(emulate, padding, result):
    original = """
        def f(x):
            return 2 * x
    """
    candidate = f"""
        def kernel(x_ref, out_ref):
            out_ref[...] = 2 * x_ref[8:16]

        def f(x):
            assert x.shape == (64, 128)
            window = pl.BlockSpec((pl.Element(24, padding={padding}), pl.Element(128)), lambda i: (8 * i, 0))
            block = pl.BlockSpec((8, 128), lambda i: (i, 0))
            shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
            return pl.pallas_call(kernel, out_shape=shape, grid=(8,), in_specs=[window], out_specs=block)(x)
    """
    check = await emulate(original, candidate, inputs="x=f32[64,128]")
    assert check.result == result, check.detail


async def test_a_trial_that_the_original_refuses_is_reported(workspace, tmp_path):
    original = """
        def f(x):
            assert len(x) == 16, "sixteen rows"
            return 2 * x
    """
    evidence = await evidence_of(workspace, tmp_path, "x=f32[16, 128]", original, "x + x")
    note = "The original raises (AssertionError: sixteen rows) at [19, 128], so that trial was left out."
    assert note in evidence.notes


class Smooth(nnx.Module):
    def __init__(self):
        self.taps = nnx.Param(jnp.full((4, 4, 3), 0.3))
        self.scale = nnx.BatchStat(jnp.full((4, 1), 2.0))

    def __call__(self, x):
        return jax.lax.conv(x, self.taps[...], (1,), "VALID") * self.scale[...]


def test_a_models_gradients_can_be_had_in_float64_for_every_weight_and_statistic():
    x, cotangent = np.full((1, 4, 3), 0.1, np.float32), np.ones((1, 4, 1), np.float32)
    y, _, of_scale, of_taps = Reference(Example(Smooth(), (x,), {})).with_wider_weights([x], [cotangent], None)
    tap, element = float(np.float32(0.3)), float(x.flat[0])
    np.testing.assert_allclose(y, 24 * tap * element, rtol=1e-14)
    np.testing.assert_allclose(of_scale, 12 * tap * element, rtol=1e-14)
    np.testing.assert_allclose(of_taps, 2 * element, rtol=1e-14)
