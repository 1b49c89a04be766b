"""The words that every layer shares. Standard library only, because the worker carries this package."""

__version__ = "0.1.0"
