import jax


# lanewise: inputs(table=f32[4096, 128], ids=i32[256, 4] < 4096)
def embedding_bag(table: jax.Array, ids: jax.Array) -> jax.Array:
    return table[ids].sum(axis=1)
