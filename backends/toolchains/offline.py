"""Keeps JAX and libtpu on the CPU and off the network. Without these they query the cloud metadata server."""

import os
import sys

OFFLINE_JAX = {
    "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "TRITON_INTERPRET": "1",
}


def go_offline() -> None:
    """Must come before JAX is imported."""
    os.environ.update(OFFLINE_JAX)
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) == 1:
        # XLA starts a thread a core. A callback of the strict interpreter holds one while it waits for another.
        os.environ["PJRT_NPROC"] = "2"
