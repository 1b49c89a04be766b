"""How large each GPU is, for profiles whose tool does not say. These are the vendors' published figures for the
largest common model: SXM boards, one die of an MI250, and the RX 7900 XTX."""

from typing import NamedTuple


class Capacity(NamedTuple):
    multiprocessors: int
    bytes_per_second: float


CAPACITIES = {
    "a100": Capacity(108, 2039e9),
    "h100": Capacity(132, 3350e9),
    "b200": Capacity(148, 8000e9),
    "b300": Capacity(148, 8000e9),
    "mi250": Capacity(104, 1638e9),
    "mi300x": Capacity(304, 5300e9),
    "mi355x": Capacity(256, 8000e9),
    "rx7900": Capacity(96, 960e9),
}
