"""Source in, source out. Pure: no process, no network, and no user code runs here."""
