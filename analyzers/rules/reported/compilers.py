"""The real compilers."""

from analyzers.rules.rule import Rule

RULES = (
    Rule(
        "compile-error",
        "error",
        "The target's compiler refuses the code",
        """
        The message is the compiler's own. An error inside a library's header is placed on your line that led to it.
        If the file builds in your project, Lanewise lacks its flags: provide a `compile_commands.json`, or set
        `build.flags`. With the origin `emulator`, it is the CPU's C++ compiler that refused.
        """,
    ),
    Rule(
        "compile-warning",
        "warning",
        "The target's compiler warns of the code",
        """
        The message is the compiler's own. Warnings inside libraries are dropped, and so is HIP's warning about each
        unchecked `hipError_t`.
        """,
    ),
    Rule(
        "syntax-error",
        "error",
        "A Python file does not parse",
        "Only the command line reports it. In an editor it is left to your Python tools.",
    ),
)
