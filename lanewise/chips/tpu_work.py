"""What operations on arrays cost a TensorCore. It prices the porter's plans, and the profiles of traced kernels."""

import math
from collections.abc import Sequence

from lanewise.chips.tpus import LANES, SUBLANES, Tpu
from lanewise.sizes import round_up

INSTRUCTIONS_PER_CYCLE = 3.5
"""Of the four vector slots. Fitted to the bundles that libtpu schedules for v6e."""
MOVE = 2
"""Instructions to load or store a register's worth, or to change its dtype."""
SHUFFLE = 8
"""Instructions to move a register's worth across lanes."""
SPLIT = 12
"""Instructions to split a register of float32 into the parts for a precise product."""
_PRECISE_PASSES = 6

# By the vector instructions that they take. One that goes to the transcendental unit counts as four.
_DEARER = {
    2: ("div", "clamp", "integer_pow", "floor", "ceil", "jax.nn.relu6"),
    3: ("sign",),
    4: ("round", "rsqrt", "exp", "exp2", "log", "tanh", "jax.nn.hard_sigmoid"),
    5: ("jax.nn.hard_swish",),
    8: ("sqrt",),
    9: ("logistic",),
    10: ("log1p", "jax.nn.silu"),
    11: ("expm1", "cosh"),
    12: ("rem", "jax.nn.gelu"),
    16: ("pow", "sinh"),
    20: ("cbrt", "erf", "jax.nn.softplus"),
    22: ("jax.nn.log_sigmoid",),
    23: ("atanh",),
    24: ("jax.nn.gelu exact",),
    25: ("jax.nn.mish",),
    30: ("erfc",),
    40: ("atan2", "atan", "asin", "acos", "asinh", "acosh", "lgamma", "digamma", "bessel_i0e", "bessel_i1e"),
    50: ("erf_inv",),
    80: ("sin", "cos"),
    90: ("tan",),
}
_INSTRUCTIONS = {name: count for count, names in _DEARER.items() for name in names}


def instructions(operator: str) -> int:
    """For each register of an elementwise operator's result."""
    return _INSTRUCTIONS.get(operator, 1)


def registers(shape: Sequence[int]) -> int:
    """That an array of 32-bit elements fills."""
    *leading, rows, columns = (1, 1, *shape)
    return math.prod(leading) * -(-rows // SUBLANES) * -(-columns // LANES)


def mxu_cycles(rows: int, depth: int, columns: int, dtype: str, chip: Tpu, *, is_precise: bool) -> float:
    """The MXU holds a square of the right operand while the left one's rows stream past it."""
    squares = -(-depth // chip.mxu_size) * -(-columns // chip.mxu_size)
    passes = _PRECISE_PASSES if is_precise or dtype == "int32" else 1
    speed = chip.int8_ops / chip.bf16_flops if dtype == "int8" and chip.int8_ops else 1
    streamed = max(round_up(rows, SUBLANES), chip.mxu_size // 2)
    return squares * streamed * passes / (chip.mxus * chip.macs_per_cell * speed)
