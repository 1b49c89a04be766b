"""A real one-node Slurm and a real Ray, each in a network namespace that holds nothing but loopback."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.command_line import wait_until
from tests.sshd import find_sshd


@dataclass
class Cluster:
    folder: Path
    holder: int
    variables: dict

    @property
    def inside(self):
        """What runs the words after it on the cluster's own machine."""
        return ["nsenter", "-t", str(self.holder), "-n", "env", *(f"{k}={v}" for k, v in self.variables.items())]

    def ask(self, *command):
        return subprocess.run([*self.inside, *command], capture_output=True, text=True).stdout

    def login_options(self, sshd):
        """A login node: the real sshd, started inside for each connection."""
        config = self.folder / "sshd_config"
        variables = " ".join(f"{key}={value}" for key, value in self.variables.items())
        config.write_text(f"SetEnv {variables}\n{(sshd.folder / 'config').read_text()}")
        proxy = shlex.join([*self.inside, str(find_sshd()), "-i", "-f", str(config)])
        return ["-o", f"ProxyCommand={proxy}", *sshd.options]

    def put_on_path(self, name):
        """Returns a folder with a program of this name, which is the real one run inside."""
        program = self.folder / "bin" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f'#!/bin/sh\nexec {shlex.join([*self.inside, shutil.which(name)])} "$@"\n')
        program.chmod(0o755)
        return program.parent


@contextlib.contextmanager
def _machine(variables):
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="lw", ignore_cleanup_errors=True) as name:
        set_up = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec cat"
        pipe = subprocess.PIPE
        with subprocess.Popen(["unshare", "-n", "sh", "-c", set_up], stdin=pipe, stdout=pipe) as holder:
            assert holder.stdout.readline() == b"up\n"
            yield Cluster(Path(name), holder.pid, {key: value.format(name) for key, value in variables.items()})


@contextlib.contextmanager
def _daemon(cluster, *command):
    with (cluster.folder / f"{Path(command[0]).name}.log").open("w") as log:
        process = psutil.Popen([*cluster.inside, *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield
    finally:
        for member in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@contextlib.contextmanager
def slurm(cpus):
    with _machine({"SLURM_CONF": "{}/slurm.conf"}) as cluster, contextlib.ExitStack() as daemons:
        folder, node = cluster.folder, socket.gethostname().partition(".")[0]
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{node}(127.0.0.1)",
            "AuthType": "auth/none",
            "CredType": "cred/none",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SlurmdParameters": "config_overrides",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "MpiDefault": "none",
            "StateSaveLocation": folder,
            "SlurmdSpoolDir": folder,
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "slurmd.pid",
            "NodeName": f"{node} NodeAddr=127.0.0.1 CPUs={cpus}",
            "PartitionName": f"main Nodes={node} Default=YES",
        }
        (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        for name in ("slurmctld", "slurmd"):
            daemons.enter_context(_daemon(cluster, f"/usr/sbin/{name}", "-D"))
        wait_until(lambda: cluster.ask("sinfo", "-h", "-o", "%t") == "idle\n", 60)
        yield cluster


@contextlib.contextmanager
def ray(cpus):
    with _machine({"HOME": "{}", "RAY_TMPDIR": "{}", "RAY_USAGE_STATS_ENABLED": "0"}) as cluster:
        program = str(Path(sys.executable).with_name("ray"))
        cluster.ask(program, "get-auth-token", "--generate")
        start = [program, "start", "--head", "--block", f"--num-cpus={cpus}"]
        start += ["--num-gpus=0", "--node-ip-address=127.0.0.2", "--include-dashboard=false"]
        start += [f"--object-store-memory={80 << 20}"]
        with _daemon(cluster, *start):
            wait_until((cluster.folder / "ray/ray_current_cluster").exists, 90)
            yield cluster


def stand_in_gcloud(folder, sshd):
    """It takes only the flags in gcloud's reference for `compute tpus tpu-vm ssh`, and calls the loopback sshd."""
    program = folder / "gcloud"
    text = Path(__file__).with_name("stand_in_gcloud.py").read_text()
    program.write_text(f"#!{sys.executable}\nSSH_OPTIONS = {sshd.options!r}\n{text}")
    program.chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"
