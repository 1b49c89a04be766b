"""Describes traced Pallas kernels as plain data, and puts what the TPU compiler says on the lines that it means."""
