"""Source or report in, findings out. Pure: no process, no network, and no user code runs here."""
