"""Runs a host function and its kernels at known sizes on unknown data, with all of a launch's threads in step.

Indices are numbers, so shared memory, shuffles and tiles simply happen. What is left is a graph that says how each
element of each buffer follows from the inputs.
"""
