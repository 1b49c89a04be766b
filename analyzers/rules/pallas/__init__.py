"""Pallas, on save.

A rule has `check`, for what the compiler lets pass; `explain`, for why it refused; or `predict`, for what it would
refuse of a kernel that lowers.
"""
