"""Codes whose checks live elsewhere: in a compiler, the emulator, a porter or the worker."""
