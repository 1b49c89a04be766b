"""Programs of every kind that has a schedule. Each is ported at a realistic size, and run at a small, ragged one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    text: str
    inputs: str
    kernels: str
    """The kinds of kernel that it should get."""
    small: dict[int, int]
    has: str = ""
    """Text that shows that the intended schedule was taken."""


SMALL = {1000: 21, 2000: 19, 3000: 27, 8000: 29, 9000: 35, 2_000_000: 45}
MATRIX = "x=f32[1000, 2000]"
UNSIGNED = "x=u32[1000, 2000]"
MASKED = f"{MATRIX}, m=bool[1000, 2000]"
LONG = "x=f32[24, 2000000]"
PRODUCT = "x=f32[1000, 2000], w=f32[2000, 3000]"
QKV = "q=f32[2, 3, 8000, 16], k=f32[2, 3, 8000, 16], v=f32[2, 3, 8000, 16]"
NHWC = 'dimension_numbers=("NHWC", "HWIO", "NHWC")'
IMAGES = {60: 9, 70: 11}


def program(text, inputs, kernels, has="", small=SMALL):
    return Program(text, inputs, kernels, small, has)


def attention(scores, inputs=QKV, has="is_needed"):
    text = f"""
        def f(q, k, v{", extra" * ("extra" in inputs)}):
            s = jnp.einsum("bhqd,bhkd->bhqk", q, k) * q.shape[-1] ** -0.5
            i, j = jnp.arange(q.shape[2])[:, None], jnp.arange(k.shape[2])
            return jax.nn.softmax({scores}) @ v
    """
    return program(text, inputs, "attention", has)


def image(text, inputs, kernels):
    return program(text, inputs, kernels, "_shifted", IMAGES)


PROGRAMS = {
    # Elementwise
    "broadcast": program("jnp.tanh(x * a[:, None] + b)", f"{MATRIX}, a=f32[1000], b=f32[2000]", "elementwise"),
    "outer": program("jnp.exp(a[:, None] - a[None, :])", "a=f32[1000]", "elementwise"),
    "vector": program("jnp.expm1(x) + jnp.sinh(x) * jnp.arctan(x)", "x=f32[2000000]", "elementwise"),
    "transposed": program("x * jnp.sin(x.T)", "x=f32[1000, 1000]", "elementwise"),
    "scalar": program("x * s + jnp.exp(s) ** s", f"{MATRIX}, s=f32[]", "elementwise"),
    "masks": program("(m != (x > 0), jnp.where(m, x, 0))", MASKED, "elementwise"),
    "int8_wraps": program("(x * x + 7) // 3", "x=i8[1000, 2000]", "elementwise"),
    "uint32_hash": program("(x ^ x >> 15) * jnp.uint32(2654435761) - 5", UNSIGNED, "elementwise"),
    "uint32_order": program(
        "jnp.where(x > jnp.uint32(2**32 - 50), x // 7, jnp.minimum(x, ~x) % 1000 + jnp.maximum(x, 9))",
        UNSIGNED,
        "elementwise",
    ),
    "uint32_floats": program("(x * 2.0**-32, (x * 0.75).astype(jnp.uint32))", UNSIGNED, "elementwise"),
    "uint32_sum": program("x.sum(axis=0)", UNSIGNED, "reduce"),
    "mask_or_constant": program("(jnp.where(x > 0, m, True), jnp.where(m, False, x < 1))", MASKED, "elementwise"),
    "quantize": program("jnp.round(x * 90).astype(jnp.int8)", MATRIX, "elementwise"),
    "fake_bf16": program("x - x.astype(jnp.bfloat16).astype(jnp.float32)", MATRIX, "elementwise"),
    "fake_f16": program("x - (x * 1).astype(jnp.float16).astype(jnp.float32)", MATRIX, "elementwise"),
    "f16": program("jax.nn.silu(x) * 2", "x=f16[1000, 2000]", "elementwise"),
    "positions": program("jnp.triu(x, 2) + jnp.arange(x.size).reshape(x.shape)", MATRIX, "elementwise"),
    # Reductions
    "columns": program("jnp.max(x, axis=0)", MATRIX, "reduce"),
    "everything": program("jnp.mean(x * x)", "x=f32[8000, 9000]", "reduce"),
    "apart": program("jnp.sum(jnp.abs(x), axis=(0, 2))", "x=bf16[5, 1000, 2000]", "reduce"),
    "argmax": program("jnp.argmax(x * x, axis=1)", MATRIX, "reduce"),
    "any": program("jnp.any(x > 2, axis=1), jnp.all(x > -2, axis=1)", MATRIX, "reduce"),
    "integers": program("jnp.min(x, axis=1) + jnp.sum(x, axis=1)", "x=i32[24, 2000000]", "reduce"),
    "layer_norm": program(
        "(x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * g",
        "x=bf16[3, 1000, 2000], g=bf16[2000]",
        "rowwise",
    ),
    "middle_softmax": program("jax.nn.softmax(x, axis=1)", "x=f32[3, 1000, 2000]", "rowwise"),
    "long_softmax": program("jax.nn.softmax(x)", LONG, "reduce elementwise", "rescale"),
    "long_logsumexp": program("jax.nn.logsumexp(x, axis=1)", LONG, "reduce", "rescale"),
    "long_norm": program(
        "(x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)", LONG, "reduce reduce elementwise", "_mask_tail"
    ),
    "group_norm": program(
        """
        def f(x, gain):
            groups = x.reshape(x.shape[0], -1, 16)
            return (groups / jnp.linalg.norm(groups, axis=-1, keepdims=True)).reshape(x.shape) * gain
        """,
        "x=f32[1000, 512], gain=f32[512]",
        "rowwise",
        "_within_groups",
    ),
    # Matmuls
    "matmul": program("x @ w", "x=f32[1000, 2000000], w=f32[2000000, 300]", "matmul", "acc_ref"),
    "both_transposed": program("x.T @ w.T", "x=bf16[2000, 1000], w=bf16[3000, 2000]", "matmul"),
    "gram": program("x @ x.T", MATRIX, "matmul"),
    "prologue": program("jnp.tanh((x / jnp.linalg.norm(x, axis=1, keepdims=True)) @ w)", PRODUCT, "matmul"),
    "then_max": program("jnp.max(x @ w, axis=1)", PRODUCT, "matmul"),
    "precise": program('jnp.dot(x, w, precision="highest")', PRODUCT, "matmul", "highest"),
    "matvec": program("w.T @ x", "w=f32[2000, 3000], x=f32[2000]", "reduce"),
    "einsum": program('jnp.einsum("abkl,lbkn->nab", x, w)', "x=f32[1000, 3, 2, 200], w=f32[200, 3, 2, 300]", "matmul"),
    "int8": program(
        "jnp.dot(x, w, preferred_element_type=jnp.int32) * s",
        "x=i8[1000, 2000000], w=i8[2000000, 3000], s=f32[3000]",
        "matmul",
        "acc_ref",
    ),
    "int32": program("(x * 9973) @ w", "x=i32[200, 300], w=i32[300, 100]", "matmul"),
    "dequantized": program(
        "x @ (w.astype(x.dtype) * s)", "x=bf16[1000, 2000], w=i8[2000, 3000], s=bf16[3000]", "matmul"
    ),
    "gated": program("jax.nn.silu(x @ w) * (x @ u)", f"{PRODUCT}, u=f32[2000, 3000]", "matmul"),
    "cross_entropy": program(
        "-jnp.mean(jnp.sum(jax.nn.one_hot(y, w.shape[1]) * jax.nn.log_softmax(x @ w), axis=1))",
        f"{PRODUCT}, y=i32[1000] < 3000",
        "matmul",
    ),
    "experts": program(
        'jnp.einsum("gmk,gkn->gmn", x, w[ids])',
        "x=f32[6, 1000, 2000], w=f32[5, 2000, 3000], ids=i32[6] < 5",
        "matmul",
        "PrefetchScalarGridSpec",
    ),
    # Attention
    "dense": attention("s", has="rescale"),
    "causal": attention("jnp.where(i >= j, s, -jnp.inf)"),
    "additive": attention("s + jnp.where(j > i, -1e9, 0)"),
    "window": attention("jnp.where((i >= j) & (i - j < 5), 30 * jnp.tanh(s / 30), -1e30)"),
    "band": attention("jnp.where(jnp.abs(i - j) <= 3, s, -1e30)"),
    "more_queries_than_keys": attention(
        "jnp.where(jnp.abs(i - j) <= 3, s, -1e30)", QKV.replace("q=f32[2, 3, 8000", "q=f32[2, 3, 9000")
    ),
    "chunks": attention("jnp.where(i // 4 >= j // 4, s, -jnp.inf)"),
    "empty_first_row": attention("jnp.where(i > j, s, -1e30)"),
    "alibi": attention("s - 2.0 ** -jnp.arange(q.shape[1])[:, None, None] * jnp.abs(i - j)", has="rescale"),
    "lengths": attention("jnp.where(j < extra[:, None, None, None], s, -1e30)", f"{QKV}, extra=i32[2] < 8000"),
    "given_mask": attention("jnp.where(extra, s, -1e30)", f"{QKV}, extra=bool[8000, 8000]", has="extra_ref"),
    "grouped_heads": program(
        "jax.nn.dot_product_attention(q, k, v, is_causal=True)",
        "q=f32[2, 8000, 6, 128], k=f32[2, 8000, 3, 128], v=f32[2, 8000, 3, 128]",
        "attention",
        "is_needed",
    ),
    "self": program("jax.nn.softmax(x @ x.T / 9) @ x", "x=f32[8000, 64]", "attention"),
    "retention": program(
        """
        def f(q, k, v):
            s = jnp.tril(q @ k.mT)
            return s / jnp.maximum(jnp.abs(s).sum(-1, keepdims=True), 1) @ v
        """,
        QKV,
        "attention",
        "is_needed",
    ),
    "paged": program(
        """
        def f(q, keys, values, pages):
            k, v = (x[pages].reshape(q.shape[0], -1, q.shape[2]) for x in (keys, values))
            return jax.nn.softmax(q @ k.mT / 9) @ v
        """,
        "q=f32[3, 8, 128], keys=f32[1000, 2000, 128], values=f32[1000, 2000, 128], pages=i32[3, 4] < 1000",
        "attention",
        "PrefetchScalarGridSpec",
    ),
    # Scans
    "cumsum": program("jnp.exp(-jnp.cumsum(x * x, axis=1) / 9)", LONG, "cumulative", "sum_ref"),
    "cummax": program("lax.cummax(x, axis=0, reverse=True)", MATRIX, "cumulative"),
    "cumprod": program("jnp.cumprod(jnp.tanh(x) + 1, axis=1)", "x=f32[1000, 100]", "cumulative"),
    "recurrence": program(
        """
        def f(gates, x):
            def step(h, now):
                h = jax.nn.sigmoid(now[0]) * h + now[1]
                return h, h
            return lax.scan(step, jnp.zeros_like(x[0]), (gates, x))[1]
        """,
        "gates=f32[3000, 12, 2000], x=f32[3000, 12, 2000]",
        "scan",
    ),
    "backwards_rnn": program(
        """
        def f(h, x, w):
            return lax.scan(lambda h, x: (jnp.tanh(h @ w / 20 + x), h), h, x, reverse=True)
        """,
        "h=f32[1000, 300], x=f32[3000, 1000, 300], w=f32[300, 300]",
        "scan",
    ),
    "state_space": program(
        """
        def f(decay, b, c, x):
            def step(h, now):
                b, c, x = now
                h = jax.nn.sigmoid(decay) * h + x[:, :, None] * b[:, None]
                return h, jnp.einsum("bdn,bn->bd", h, c)
            return lax.scan(step, jnp.zeros((x.shape[1], *decay.shape)), (b, c, x))[1]
        """,
        "decay=f32[2000, 16], b=f32[3000, 2, 16], c=f32[3000, 2, 16], x=f32[3000, 2, 2000]",
        "scan",
    ),
    "two_carries": program(
        """
        def f(a, b, x):
            return lax.scan(lambda ab, x: ((ab[1] * 0.5, jnp.tanh(ab[0] + x)), None), (a, b), x)[0]
        """,
        "a=f32[2000], b=f32[2000], x=f32[3000, 2000]",
        "scan",
    ),
    "layers": program(
        "lax.scan(lambda h, w: (jnp.tanh(h @ w / 5), None), x, ws)[0]",
        "x=f32[1000, 9000], ws=f32[3, 9000, 9000]",
        "matmul",
    ),
    "ragged": program(
        "lax.ragged_dot(x, w, sizes)", "x=f32[8000, 2000], w=f32[5, 2000, 3000], sizes=i32[5] < 7", "matmul", "cuts_ref"
    ),
    # Windows
    "conv": image(
        f'jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", {NHWC}) + b)',
        "x=f32[2, 60, 70, 128], w=f32[3, 3, 128, 256], b=f32[256]",
        "conv",
    ),
    "strided": image('lax.conv(x, w, (2, 3), "VALID")', "x=bf16[2, 3, 60, 70], w=bf16[16, 3, 5, 4]", "conv"),
    "dilated": image(
        "lax.conv_general_dilated(x, w, (1,), [(3, 1)], rhs_dilation=(2,))", "x=f32[2, 8, 70], w=f32[16, 8, 3]", "conv"
    ),
    "transposed_conv": image(
        f'lax.conv_transpose(x, w, (2, 2), "SAME", {NHWC})', "x=f32[2, 60, 70, 8], w=f32[3, 3, 8, 16]", "conv"
    ),
    "depthwise": image(
        f'lax.conv_general_dilated(x, w, (1, 1), "SAME", {NHWC}, feature_group_count=128)',
        "x=f32[2, 60, 70, 128], w=f32[3, 3, 1, 128]",
        "conv",
    ),
    "conv_then_mean": image(
        'jnp.tanh(lax.conv(x, w, (1, 1), "VALID")).mean((2, 3))', "x=f32[2, 8, 60, 70], w=f32[16, 8, 3, 3]", "conv"
    ),
    "conv_group_norm": image(
        """
        def f(x, w):
            y = lax.conv(x, w, (1, 1), "VALID")
            groups = y.reshape(y.shape[0], 8, -1, *y.shape[2:])
            return (groups - groups.mean((2, 3, 4), keepdims=True)).reshape(y.shape).max((2, 3))
        """,
        "x=f32[2, 3, 60, 70], w=f32[24, 3, 3, 3]",
        "conv",
    ),
    "conv_residual": image('x + lax.conv(x, w, (1, 1), "SAME")', "x=f32[2, 8, 60, 70], w=f32[8, 8, 3, 3]", "conv"),
    "int8_conv": image(
        'lax.conv(x, w, (1, 1), "SAME", preferred_element_type=jnp.int32)',
        "x=i8[2, 32, 60, 70], w=i8[32, 32, 3, 3]",
        "conv",
    ),
    "max_pool": image(
        "lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])",
        "x=f32[2, 60, 70, 128]",
        "pool",
    ),
    "moving_average": image('lax.reduce_window(x, 0.0, lax.add, (1, 5), (1, 1), "VALID") / 5', "x=f32[60, 70]", "pool"),
    "tiled_pool": program(
        'lax.reduce_window(x, 0.0, lax.add, (1, 4), (1, 4), "VALID")', "x=f32[1000, 512]", "reduce", small={1000: 21}
    ),
}
