"""Build files for a port: CMake, Make, and PyTorch's `setup.py`."""
