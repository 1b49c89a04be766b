"""Any file.

Each rule is one file, with its check, its message, its fix and its documentation. `catalogue` finds them all.
"""
