"""The TPU compiler's schedule of a Pallas kernel, as a profile. The dumps' format is not documented."""
