"""Profiles.

Each diagnosis is one file, whose `diagnose` reads a kernel's figures. Where one is absent, it says nothing.
"""
