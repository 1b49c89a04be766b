"""Compares what two CUDA or HIP programs did in the emulator."""
