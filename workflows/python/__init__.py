"""The steps of each workflow for Python."""
