"""Running and verifying."""

from analyzers.rules.rule import Rule

RULES = (
    Rule(
        "exception",
        "error",
        "Your Python raised an exception",
        "It is placed on the innermost line of your own code. Check that the example inputs suit the function.",
    ),
    Rule(
        "crash",
        "error",
        "The process died before it gave a result",
        """
        The emulator names the thread and the cause, such as a division by zero, a bad address or a stack overflow.
        Elsewhere the message has the signal or exit status, and the last line that the process wrote.
        """,
    ),
    Rule(
        "timeout",
        "error",
        "The job outran `limits.seconds`",
        "It is placed on the line that was running. Look for a loop that never ends, or raise the limit.",
    ),
    Rule(
        "memory-limit",
        "error",
        "The job outran `limits.memory_mb`",
        "The limit is on the resident memory of the job and all that it starts. Use smaller inputs, or raise it.",
    ),
    Rule(
        "disk-limit",
        "error",
        "The job outran `limits.disk_mb`",
        "The limit is on what its private folder holds, with the files that were sent. Write less, or raise it.",
    ),
    Rule(
        "test-failed",
        "error",
        "One of your tests failed",
        """
        With pytest it is placed on the test's failing line, and also on the innermost line of your code if that is
        elsewhere. With another command it is placed wherever the output names a file and a line.
        """,
    ),
    Rule(
        "proposed-change",
        "info",
        "`tune`, `optimize` or a model has a change for this file",
        "Only an editor shows it. The diff and its evidence are in the log, and the quick fix applies it.",
    ),
    Rule(
        "wrong-result",
        "error",
        "The candidate's results differ from the original's",
        """
        Both ran on the same inputs, and the message gives the first difference. If it is rounding that you accept,
        pass `--rtol` and `--atol`.
        """,
    ),
    Rule(
        "race",
        "error",
        "JAX's interpreter saw two unordered accesses to one buffer",
        "Usually a buffer is used while a DMA to or from it is in flight. Wait for the copy first.",
    ),
)
