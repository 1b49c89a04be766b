"""The SparseCore interpreter."""

from analyzers.rules.rule import Rule

RULES = (
    Rule(
        "out-of-bounds",
        "error",
        "An index or a slice falls outside its reference",
        """
        A SparseCore neither wraps a negative index nor clamps a large one, as `jnp` does. Clip indices before the
        kernel, or skip them with `plsc.Indices(ids, ignored_value=-1)`. Pad a count that does not divide.
        """,
    ),
    Rule(
        "race",
        "error",
        "Two accesses to the same element have nothing to order them",
        """
        One of them writes, and they belong to two subcores, to two iterations of a `parallel_loop`, or to a copy that
        has not been waited for. A wait, `plsc.subcore_barrier()` or a semaphore orders them. A barrier joins only the
        subcores of one core. Atomic additions do not race with each other, nor does a write that changes nothing.
        """,
    ),
    Rule(
        "deadlock",
        "error",
        "Every subcore that has not finished is waiting",
        """
        A barrier is under a condition that only some subcores meet, or a wait asks for more than was signalled. A wait
        for a copy counts bytes, so it must name a part of the same size as the copy that it is for.
        """,
    ),
    Rule(
        "missing-wait",
        "error",
        "A kernel ends before a copy or a signal is waited for",
        "The copy may still be writing when its buffer is used again, and its semaphore is left above zero. Add the "
        "wait.",
    ),
    Rule(
        "unwritten-read",
        "warning",
        "A result comes from memory that nothing has written",
        """
        Scratch and outputs start as garbage. It is followed lane by lane, and reported on the read only if it reaches
        an output. It is an error if it becomes an index, a mask or a condition.
        """,
    ),
)
