"""SparseCore, on save.

The compiler's errors for a SparseCore seldom have a line. Each rule knows one kind, and finds it in the traced kernel.
With no compiler to ask, `predict` looks there for the kinds that lowering lets pass.
"""
