"""Gathers, embedding bags and scatter-adds as SparseCore kernels.

`regions` finds them in a traced block, and `printing` fills in a template for each. They are steps of a plan like any
other kernel, so `porting.pallas` writes the rest of the file.
"""
