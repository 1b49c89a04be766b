"""Profilers' binary reports."""
