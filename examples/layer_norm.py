import jax
import jax.numpy as jnp


# lanewise: inputs(x=f32[1000, 768], scale=f32[768], bias=f32[768])
def layer_norm(x, scale, bias):
    centered = x - jnp.mean(x, axis=-1, keepdims=True)
    variance = jnp.mean(centered * centered, axis=-1, keepdims=True)
    return centered * jax.lax.rsqrt(variance + 1e-5) * scale + bias
