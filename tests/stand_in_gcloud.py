import argparse
import os
import sys

ours, theirs = sys.argv[1 : sys.argv.index("--")], sys.argv[sys.argv.index("--") + 1 :]
assert ours[:4] == ["compute", "tpus", "tpu-vm", "ssh"]
parser = argparse.ArgumentParser(prog="ERROR: (gcloud.compute.tpus.tpu-vm.ssh)", usage="", allow_abbrev=False)
parser.add_argument("tpu", choices=["my-tpu"])
for flag in ("--zone", "--project", "--worker", "--command"):
    parser.add_argument(flag)
for flag in ("--quiet", "--internal-ip"):
    parser.add_argument(flag, action="store_true")
given = parser.parse_args(ours[4:])
print("SSH: Attempting to connect to worker 0...", file=sys.stderr)
# As gcloud does, it splits the command at spaces and leaves ssh to join it.
os.execvp("ssh", ["ssh", *globals()["SSH_OPTIONS"], "127.0.0.1", *theirs, "--", *given.command.split(" ")])
