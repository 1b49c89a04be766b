"""Profiles: read from each tool's output, placed on the user's lines, and diagnosed."""
