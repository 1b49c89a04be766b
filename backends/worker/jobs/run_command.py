import os
import subprocess
import sys

from backends.worker.context import Context
from backends.worker.processes import shell_status
from lanewise.jobs.scripts import RunCommand


def run(job: RunCommand, context: Context) -> int:
    folders = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
    variables = {**os.environ, "PATH": os.pathsep.join(folders[:: -1 if job.prefers_python else 1])}
    status = subprocess.run(job.command, shell=True, cwd=context.working_folder(job.marker.path), env=variables)
    return shell_status(status.returncode)
