"""Pallas, on save.

A rule has `check`, for what the compiler lets pass, or `explain`, for why it refused.
"""
