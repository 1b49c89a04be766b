"""Runs CUDA and HIP programs on the CPU: builds them with the headers and runtime here, and reads their report."""
