"""Which accelerators this machine has. It asks drivers only, so it opens no device and makes no network call."""

import contextlib
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lanewise.chips import TPUS

_GOOGLE_PCI_VENDOR = "0x1ae0"


def accelerators(sysfs: Path = Path("/sys")) -> tuple[str, ...]:
    """The `arch` of each."""
    return (*_nvidia(), *_amd(sysfs), *_tpus(sysfs))


def _nvidia() -> Iterator[str]:
    if shutil.which("nvidia-smi"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
            listing = subprocess.run(query, capture_output=True, text=True, timeout=20).stdout
            yield from (f"sm_{major}{minor}" for major, minor in re.findall(r"^(\d+)\.(\d+)$", listing, re.MULTILINE))


def _amd(sysfs: Path) -> Iterator[str]:
    for node in sorted(sysfs.glob("class/kfd/kfd/topology/nodes/*/properties")):
        # The driver writes gfx90a as 90010, and a CPU as 0.
        if found := re.search(r"^gfx_target_version ([1-9]\d*)(\d\d)(\d\d)$", _read(node), re.MULTILINE):
            yield f"gfx{found[1]}{int(found[2]):x}{int(found[3]):x}"


def _tpus(sysfs: Path) -> Iterator[str]:
    for device in sorted(sysfs.glob("bus/pci/devices/*")):
        if _read(device / "vendor") == _GOOGLE_PCI_VENDOR:
            yield from (chip.arch for chip in TPUS if chip.pci_device == _read(device / "device"))


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""  # A container may hide some nodes.
