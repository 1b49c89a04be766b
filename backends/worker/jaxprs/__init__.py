"""Reads and evaluates jaxprs, in the same way for every version of JAX that Lanewise supports."""
