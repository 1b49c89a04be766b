"""Judges Pallas kernels that a worker has traced. The rules are in `analyzers.rules.pallas` and `.sparsecore`."""
