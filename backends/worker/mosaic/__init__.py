"""Reads what the TPU compiler says, and puts it on the source lines that it means."""
