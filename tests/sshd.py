"""A real sshd on a loopback port, with throwaway keys."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from backends.toolchains.places import find_tool
from tests.command_line import wait_until


def find_sshd():
    return shutil.which("sshd", path="/usr/sbin") or find_tool("openssh/bin/sshd")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Sshd:
    folder: Path
    port: int

    @property
    def options(self):
        known_hosts = f"UserKnownHostsFile={self.folder / 'known_hosts'}"
        identity = ["-i", str(self.folder / "user"), "-o", "IdentitiesOnly=yes"]
        return [
            "-F",
            "none",
            "-p",
            str(self.port),
            *identity,
            "-o",
            known_hosts,
            "-o",
            "StrictHostKeyChecking=accept-new",
        ]

    def target(self, name, chip, *, emulate=True, python=sys.executable, options=()):
        return (
            f'[targets.{name}]\nchip = "{chip}"\ntransport = "ssh"\nhost = "127.0.0.1"\npython = "{python}"\n'
            f"ssh_options = {json.dumps([*options, *self.options])}\nemulate = {json.dumps(emulate)}\n"
        )


@contextlib.contextmanager
def serving(folder):
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "PidFile": "none",
        "StrictModes": "no",
        "PasswordAuthentication": "no",
        "AcceptEnv": "XDG_CACHE_HOME",
        "SetEnv": f"LANEWISE_TOOLS={os.environ.get('LANEWISE_TOOLS', '')}",
        # Login scripts talk, and do not always finish their line.
        "ForceCommand": 'printf "Welcome\\nto the box"; eval "$SSH_ORIGINAL_COMMAND"',
    }
    (folder / "config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    with subprocess.Popen([find_sshd(), "-D", "-f", folder / "config", "-E", folder / "log"]) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield Sshd(folder, port)
        finally:
            process.terminate()
