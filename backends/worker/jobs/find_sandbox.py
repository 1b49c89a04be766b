import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from backends.toolchains.offline import OFFLINE_JAX
from backends.toolchains.places import user_tools
from backends.worker.context import Context
from lanewise.errors import Unavailable
from lanewise.jobs.probe import FindSandbox

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix/store")
_FOLDER_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "LANEWISE_TOOLS")
_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "CXX", "LANG", "JAX_", "XLA_", "TPU_", "LIBTPU_", *_FOLDER_VARIABLES)


def run(job: FindSandbox, context: Context) -> tuple[str, ...]:
    if not (bwrap := shutil.which("bwrap")):
        raise Unavailable("There is no bubblewrap to hold it.")
    # The emulator's runtime takes a while to build. What the sandbox writes is kept from all other jobs.
    builds = context.cache.with_name("sandbox-builds")
    builds.mkdir(exist_ok=True)
    command = [bwrap, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--proc", "/proc"]
    command += ["--dev-bind", "/dev", "/dev"] if job.with_device else ["--dev", "/dev"]
    command += ["--tmpfs", "/tmp", "--bind", str(builds), "/tmp/.cache/lanewise/builds", "--chdir", "/tmp"]
    command += (word for folder in dict.fromkeys(_visible()) for word in ("--ro-bind-try", folder, folder))
    variables = {name: value for name, value in os.environ.items() if _is_kept(name)} | {"HOME": "/tmp"}
    command += ["--clearenv", *(word for name, value in variables.items() for word in ("--setenv", name, value))]
    tried = subprocess.run([*command, sys.executable, "-c", ""], capture_output=True, text=True)
    if tried.returncode:
        raise Unavailable(f"bubblewrap does not work here ({tried.stderr.strip()[-200:]}).")
    return *command, sys.executable


def _is_kept(name: str) -> bool:
    """What this job was told in order to stay off the device is not the place's own."""
    return (name.startswith(_VARIABLES) or name.endswith("_VISIBLE_DEVICES")) and name not in OFFLINE_JAX


def _visible() -> Iterator[str]:
    """The system, Python and the compilers, wherever they lie, short of the whole of the home folder."""
    folders = [*_SYSTEM, sys.base_prefix, sys.prefix, *site.getsitepackages(), str(user_tools())]
    folders += filter(None, map(os.environ.get, _FOLDER_VARIABLES))
    return (folder for folder in folders if not Path.home().is_relative_to(folder))
