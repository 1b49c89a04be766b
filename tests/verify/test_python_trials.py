import pytest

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


async def test_a_models_own_error_is_measured_with_its_weights_widened(workspace, tmp_path):
    text = """
        from flax import nnx

        class Smooth(nnx.Module):
            def __init__(self):
                self.taps = nnx.Param(jnp.full((4, 4, 3), 0.3))

            def __call__(self, x):
                return jax.lax.conv(x, self.taps[...], (1,), "SAME")

        f = Smooth()  # A convolution takes no float32 weights beside float64 inputs.
    """
    evidence = await evidence_of(workspace, tmp_path, "x=f32[2,4,64]", text, text)
    assert evidence.has_passed("emulate")
    assert not any("wider inputs" in note for note in evidence.notes)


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
