"""A Cloud TPU VM, through `gcloud`, which finds its address and manages its keys."""

from collections.abc import Sequence

from backends.transports import ssh
from lanewise.targets import Place


def command(place: Place, words: Sequence[str]) -> list[str]:
    flags = [*place.options, "--quiet", f"--command={ssh.remote_line(words)}"]
    return ["gcloud", "compute", "tpus", "tpu-vm", "ssh", place.host, *flags, "--", *ssh.options(place)]
