"""One task under `srun`, here or on a login node. Slurm does the queueing, and carries the standard streams."""

from collections.abc import Sequence

from backends.transports import ssh
from lanewise.targets import Place

# Without --unbuffered, Slurm holds output back until a line ends.
_ONE_TASK = ("--nodes=1", "--ntasks=1", "--unbuffered", "--kill-on-bad-exit")

# A queued srun reads no input, so it would not notice that its client has gone, and would stay in the queue.
_WHILE_WANTED = (
    'exec 3<&0; "$@" <&3 & job=$! ; '
    '(while kill -0 "$PPID"; do sleep 1; done; kill "$job") </dev/null >/dev/null 2>&1 3<&- & watcher=$! ; '
    'wait "$job"; kill "$watcher"'
)


def command(place: Place, words: Sequence[str]) -> list[str]:
    srun = ["srun", "--job-name=lanewise", *place.options, *_ONE_TASK, *words]
    return ssh.command(place, ["sh", "-c", _WHILE_WANTED, "sh", *srun])
