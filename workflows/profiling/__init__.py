"""The ways to a profile: from a report, from the emulator, and from the TPU compiler."""
