"""Sizes in whole units: bytes, tiles, warps, granules."""

KIB = 1024
MIB = 1024 * KIB


def round_up(size: int, unit: int) -> int:
    return size + -size % unit
