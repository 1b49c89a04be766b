"""PyTorch as an original: its port to JAX, and the checks of any such port."""
