import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

BLOCK = 128


def kernel(a_ref, b_ref, out_ref):
    out_ref[...] = jnp.dot(a_ref[...], b_ref[...], preferred_element_type=jnp.float32)


# lanewise: inputs(a=bf16[512, 256], b=bf16[256, 256])
def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((m, n), jnp.float32),
        grid=(pl.cdiv(m, BLOCK),),
        in_specs=[pl.BlockSpec((BLOCK, k), lambda i: (i, 0)), pl.BlockSpec((k, n), lambda i: (0, 0))],
        out_specs=pl.BlockSpec((BLOCK, n), lambda i: (i, 0)),
    )(a, b)
