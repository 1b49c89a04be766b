"""The one understanding of CUDA and HIP source. None of it fails on half-typed code."""
