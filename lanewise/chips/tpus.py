"""TPUs. The figures are for one TensorCore, as `pltpu.get_tpu_info_for_chip` gives them."""

from dataclasses import dataclass
from typing import Literal

MIB = 1024 * 1024


@dataclass(frozen=True)
class Tpu:
    name: str
    arch: str
    """What `pltpu.ChipVersion` calls it."""
    topology: str
    """A slice of such chips that libtpu can compile for."""
    vmem: int
    scoped_vmem: int
    """The part of VMEM that a kernel may use unless it asks for more."""
    mxu_size: int
    hbm_bytes_per_second: float
    bf16_flops: float
    pci_device: str
    """As in JAX's `hardware_utils.py`."""
    dialect: Literal["pallas"] = "pallas"


TPUS = (
    Tpu("tpu-v5e", "v5e", "v5e:2x2", 128 * MIB, 16 * MIB, 128, 820e9, 197e12, pci_device="0x0063"),
    Tpu("tpu-v5p", "v5p", "v5p:2x2x1", 64 * MIB, 16 * MIB, 128, 1230e9, 229.5e12, pci_device="0x0062"),
    Tpu("tpu-v6e", "v6e", "v6e:2x2", 128 * MIB, 32 * MIB, 256, 1640e9, 920e12, pci_device="0x006f"),
    Tpu("tpu-7x", "7x", "tpu7x:2x2x1", 64 * MIB, 32 * MIB, 256, 3700e9, 1155e12, pci_device="0x0076"),
)
