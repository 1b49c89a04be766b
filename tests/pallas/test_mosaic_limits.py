"""What Mosaic refuses of kernels that lower, and the nearest kernels that it takes. libtpu is not asked."""

from functools import partial

import pytest

from tests.pallas import kit

pytestmark = pytest.mark.usefixtures("without_libtpu")


@pytest.fixture
def review(tmp_path):
    return partial(kit.review, tmp_path, chip="tpu-v6e")


def kernel(body, out="x", scratch="[]", spec="pl.BlockSpec()", call=""):
    lines = "\n".join(" " * 12 + line for line in body.splitlines())
    return f"""
        def kernel(n_ref, x_ref, out_ref, *scratch):
            i, n = pl.program_id(0), n_ref[0]\n{lines}

        def f(x, n):
            grid = pltpu.PrefetchScalarGridSpec(1, (2,), [{spec}], pl.BlockSpec(), {scratch})
            return pl.pallas_call(kernel, jax.typeof({out}), grid_spec=grid)(n, x)  # expect: {call}
    """


def inputs(array):
    return f"x={array}, n=i32[1] < 2"


REFUSED_RESHAPES = [
    ("f32[32, 128]", "jnp.where((jnp.arange(32) < n)[:, None], x, 0)", "bool[32] to [32, 1]"),
    ("f32[32, 128]", "(x > 0)[:, :, None] * 1.0", "bool[32, 128] to [32, 128, 1]"),
    ("f32[32]", "lax.broadcast_in_dim(x > 0, (32, 128), (0,)) * 1.0", "bool[32] to [32, 1]"),
    ("f32[8, 96]", "x.reshape(12, 64)", "can only be split"),
    ("f32[64]", "x.reshape(32, 2)", "multiple of 128 wide"),
]
TAKEN_RESHAPES = [
    ("f32[32, 128]", "jnp.where(jnp.arange(32)[:, None] < n, x, 0)"),
    ("f32[32, 128]", "jnp.where((x.sum(1) > 0)[:, None], x, 0)"),
    ("f32[32, 128]", "jnp.where((x > 0).any(1, keepdims=True), x, 0)"),
    ("f32[32, 128]", "jnp.where((jnp.arange(128) < n)[None], x, 0)"),
    ("bf16[8, 1000]", "x.reshape(8, 5, 200)"),
    ("f32[3, 7680]", "x.reshape(3, 10, 768).reshape(-1)"),
    ("bf16[200]", "x[:, None]"),
]


def storing(expression, mark=""):
    body = f"x = x_ref[...]\nout_ref[...] = {expression}  # expect: {mark}"
    return kernel(body, f"(lambda x, n: {expression})(x, n[0])")


@pytest.mark.parametrize(("array", "expression", "words"), REFUSED_RESHAPES)
def test_a_reshape_that_is_refused(review, array, expression, words):
    assert words in review(storing(expression, "unsupported-reshape"), inputs(array), ignored="padding-waste")


@pytest.mark.parametrize(("array", "expression"), TAKEN_RESHAPES)
def test_a_reshape_that_is_taken(review, array, expression):
    review(storing(expression), inputs(array), ignored="padding-waste")


def test_a_packed_column_needs_a_later_chip(review):
    text = storing("x[:, None]", "unsupported-reshape")
    assert "32 bits first" in review(text, inputs("bf16[200]"), chip="tpu-v5e", ignored="padding-waste")


def loading(index, mark=""):
    return kernel(f"out_ref[...] = jnp.full_like(out_ref, x_ref[{index}].astype('f').max())  # expect: {mark}")


@pytest.mark.parametrize(
    ("array", "index", "words"),
    [
        ("f32[16, 512]", ":, pl.ds(i * 64, 128)", "multiple of 128, and its start is only a multiple of 64"),
        ("f32[16, 512]", ":, pl.ds(n, 128)", "`pl.multiple_of(start, 128)`"),
        ("f32[16, 512]", ":, pl.ds(i * 128 + 1, 128)", "multiple of 128"),
        ("f32[32, 512]", "pl.ds(i * 4, 4)", "rows of `x_ref` must start at a multiple of 8"),
        ("bf16[32, 128]", "pl.ds(n, 1)", "rows of `x_ref` must start at a multiple of 8"),
        ("f32[512]", "pl.ds(i * 128, 128)", "multiple of 512"),
        ("f32[4096]", "pl.ds(n, 1024)", "multiple of 1024"),
        ("f32[16, 512]", ":, ::2", "has a stride"),
        ("bf16[32, 128]", "::2", "needs 32-bit elements"),
    ],
)
def test_a_load_that_is_refused(review, array, index, words):
    assert words in review(loading(index, "unaligned-slice"), inputs(array))


@pytest.mark.parametrize(
    ("array", "index"),
    [
        ("f32[16, 512]", "3:9, 5:70"),
        ("f32[16, 512]", ":, pl.ds((n + i) * 128 + 256, 128)"),
        ("f32[16, 512]", ":, pl.ds(pl.multiple_of(n, 128), 128)"),
        ("f32[16, 512]", ":, pl.ds(jnp.where(n > 0, i * 256, 128), 128)"),
        ("f32[16, 512]", "pl.ds(n, 1)"),
        ("f32[16, 128]", "pl.ds(n, 5)"),
        ("f32[16, 128]", "::2"),
        ("bf16[4, 16, 128]", "n"),
        ("f32[4096]", "pl.ds(i * 1024, 1024)"),
    ],
)
def test_a_load_that_is_taken(review, array, index):
    review(loading(index), inputs(array))


@pytest.mark.parametrize(("unroll", "mark"), [(True, ""), (False, "unaligned-slice")])
def test_the_counter_of_an_unrolled_loop_is_a_constant(review, unroll, mark):
    body = f"""@pl.loop(0, 4, unroll={unroll})
def _(k):
    out_ref[:, pl.ds(k * 32, 32)] = x_ref[:, :32]  # expect: {mark}"""
    review(kernel(body), inputs("f32[8, 128]"))


@pytest.mark.parametrize(
    ("array", "index", "shape", "words"),
    [
        ("f32[16, 512]", ":, :64", (16, 64), "is 64 long"),
        ("f32[16, 512]", ":, 64:192", (16, 128), "starts at 64"),
        ("f32[16, 512]", ":, pl.ds(n, 128)", (16, 128), "not seen to be one"),
        ("bf16[16, 512]", "pl.ds(n * 2, 3)", (3, 512), "is 3 long"),
        ("f32[4096]", "pl.ds(n * 100, 100)", (100,), "is 100 long"),
        ("f32[16, 512]", "pl.ds(n, 3), 128:256", (3, 128), ""),
        ("f32[16, 100]", "pl.ds(n, 8)", (8, 100), ""),
        ("bf16[16, 512]", "pl.ds(n * 2, 4)", (4, 512), ""),
        ("f32[512]", "pl.ds(i * 256, 256)", (256,), ""),
    ],
)
def test_a_copy_moves_whole_tiles(review, array, index, shape, words):
    body = f"pltpu.sync_copy(x_ref.at[{index}], scratch[0])  # expect: {'unaligned-slice' * bool(words)}"
    scratch, spec = f"[pltpu.VMEM({shape}, x.dtype)]", "pl.BlockSpec(memory_space=pl.ANY)"
    text = kernel(f"{body}\nout_ref[...] = scratch[0][...]", f"jnp.zeros({shape}, x.dtype)", scratch, spec)
    assert words in review(text, inputs(array), ignored="padding-waste")


SCORES = "x = x_ref[...]\nscores = x @ x.T\nout_ref[...] = jnp.exp(scores - scores.max(1, keepdims=True)) @ x"


def test_intermediates_count_towards_vmem(review):
    said = review(kernel(SCORES, call="vmem-overflow"), inputs("f32[4096, 128]"))
    assert said.startswith("error: This kernel needs an estimated 68 MiB") and "intermediates 64 MiB" in said
    review(kernel(SCORES), inputs("f32[2048, 128]"))


def test_elementwise_work_takes_no_vmem_of_its_own(review):
    body = "x = x_ref[...]\nout_ref[...] = jnp.exp(x) * jnp.tanh(x) + x * x"
    review(kernel(body), inputs("f32[4096, 1024]"))


def test_operands_that_are_taken_whole_may_lie_outside_the_limit(review):
    said = review(kernel("out_ref[...] = x_ref[...]", call="vmem-overflow"), inputs("f32[8192, 1024]"))
    assert said.startswith("warning")
