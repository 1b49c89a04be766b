"""What a right result for a TPU comes to on this machine: verified with libtpu, and matched without it."""

from tests.tools import missing

HAS_LIBTPU = not missing("libtpu")
EXIT_STATUS = 0 if HAS_LIBTPU else 1
COMPILE = "passed" if HAS_LIBTPU else "skipped"
WORDS = "verified in the emulator" if HAS_LIBTPU else "; not compiled, because libtpu is not installed"


def is_right(evidence):
    return evidence.status == "verified" if HAS_LIBTPU else evidence.is_matched


def reports_right(report):
    """The same of a command's JSON."""
    return (report["status"], report["matched"]) == (("verified", False) if HAS_LIBTPU else ("unverified", True))


def is_built(evidence):
    return evidence.has_passed("compile") if HAS_LIBTPU else evidence.is_only_lowered
