"""Nsight Compute. Each form of its output becomes `NcuLaunch`es, with metrics under their raw names."""

PEAK = "avg.pct_of_peak_sustained"
