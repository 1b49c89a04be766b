"""Turns a JAX function into the plain data of `lanewise.traced`."""
