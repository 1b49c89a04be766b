"""rocprofv3's CSV files: kernel traces, counters, PC samples and the list of agents."""

TOOL = "rocprofv3"
