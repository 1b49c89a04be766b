"""One file a command: its flags, and its work, which calls a workflow, shows the result and gives the exit status."""
