"""Calls of the TPU kernels that ship with JAX, for `pallas_checks.py`."""

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu import all_gather, example_kernel, flash_attention, matmul, splash_attention
from jax.experimental.pallas.ops.tpu.megablox import ops as megablox
from jax.experimental.pallas.ops.tpu.paged_attention import paged_attention_kernel, quantization_utils
from jax.experimental.pallas.ops.tpu.ragged_paged_attention import kernel as ragged
from jax.experimental.pallas.ops.tpu.random import philox, threefry


def _with_gradients(function, *arrays):
    return jax.value_and_grad(lambda arrays: function(*arrays).astype(jnp.float32).sum())(arrays)


# lanewise: inputs(x=f32[256, 256])
def double(x):
    return example_kernel.double(x)


# lanewise: inputs(x=bf16[1024, 2048], y=bf16[2048, 1024])
def plain_matmul(x, y):
    return matmul.matmul(x, y, block_shape=(256, 256))


# lanewise: inputs(q=bf16[2, 4, 1024, 128])
def flash_causal(q):
    blocks = flash_attention.BlockSizes.get_default(2, 4, 1024, 1024, 128)
    return _with_gradients(lambda *x: flash_attention.flash_attention(*x, causal=True, block_sizes=blocks), q, q, q)


# lanewise: inputs(q=f32[2, 2, 512, 64], bias=f32[2, 2, 512, 512], ids=i32[2, 512] < 3)
def flash_biased_segments(q, bias, ids):
    segments = flash_attention.SegmentIds(ids, ids)
    return _with_gradients(lambda *x: flash_attention.flash_attention(*x, segments), q, q, q, bias)


def _splash(mask, make, q, kv, **blocks):
    sizes = splash_attention.BlockSizes(128, 128, 128, 128, 128, 128, **blocks)
    kernel = make(splash_attention.MultiHeadMask([mask] * 4), block_sizes=sizes, head_shards=1, q_seq_shards=1)
    return _with_gradients(kernel, q, kv, kv)


# lanewise: inputs(q=bf16[4, 1024, 128], kv=bf16[2, 1024, 128])
def splash_causal(q, kv):
    mask = splash_attention.CausalMask((1024, 1024))
    return _splash(mask, splash_attention.make_splash_mha, q, kv, block_q_dq=128, block_kv_dq=128)


# lanewise: inputs(q=bf16[4, 1024, 128], kv=bf16[1024, 128])
def splash_local_fused(q, kv):
    mask = splash_attention.LocalMask((1024, 1024), (200, 0), 0)
    return _splash(mask, splash_attention.make_splash_mqa, q, kv, use_fused_bwd_kernel=True)


# lanewise: inputs(x=bf16[1024, 512], w=bf16[4, 512, 256])
def grouped_matmul(x, w):
    return _with_gradients(lambda x, w: megablox.gmm(x, w, jnp.array([300, 0, 212, 512])), x, w)


# lanewise: inputs(x=bf16[1024, 512], w=bf16[2, 512, 256])
def grouped_matmul_shard(x, w):
    return megablox.gmm(x, w, jnp.array([300, 100, 112, 512]), group_offset=jnp.array(1))


def _paged(q, pages, lengths, table, **options):
    return paged_attention_kernel.paged_attention(q, pages, pages, lengths, table, pages_per_compute_block=4, **options)


# lanewise: inputs(q=bf16[4, 16, 128], pages=bf16[2, 64, 16, 128], lengths=i32[4] < 256, table=i32[4, 16] < 64)
def paged(q, pages, lengths, table):
    return _paged(q, pages, lengths, table)


# lanewise: inputs(q=bf16[4, 16, 128], pages=bf16[2, 64, 16, 128], lengths=i32[4] < 256, table=i32[4, 16] < 64)
def paged_quantized_megacore(q, pages, lengths, table):
    pages = quantization_utils.quantize_to_int8(pages)
    return _paged(q, pages, lengths, table, megacore_mode="kv_head", inline_seq_dim=False)


# lanewise: inputs(q=bf16[128, 8, 128], pages=bf16[64, 16, 4, 128], table=i32[4, 16] < 64)
def ragged_paged(q, pages, table):
    lengths, starts = jnp.array([100, 200, 60, 0]), jnp.array([0, 64, 100, 128, 128])
    return ragged.ragged_paged_attention(
        q, pages, lengths, table, starts, jnp.array([3]), num_kv_pages_per_block=4, num_queries_per_block=32
    )


# lanewise: inputs(key=u32[2])
def random_bits(key):
    return threefry.plthreefry_random_bits(key, 32, (512, 512)), philox.philox_random_bits(key, 32, (512, 512))


# lanewise: inputs(x=f32[1024, 128])
def ring_all_gather(x):
    mesh = jax.make_mesh((4,), ("x",), (jax.sharding.AxisType.Auto,))
    return all_gather.all_gather(x, mesh=mesh, axis_name="x")
