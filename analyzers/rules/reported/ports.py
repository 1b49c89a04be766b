"""Porting."""

from analyzers.rules.rule import Rule

RULES = (
    Rule(
        "unportable",
        "error",
        "HIP has nothing for this",
        "The port is still written, and its `translate` check fails. The message gives the nearest alternative.",
    ),
    Rule(
        "fallback-taken",
        "warning",
        "The port takes another branch of a `__CUDA_ARCH__` test",
        """
        The branch that the original compiles holds something unportable, so the port takes the one for other GPUs.
        That branch may be slower, and less tested.
        """,
    ),
    Rule(
        "compiled-out",
        "warning",
        "A branch for later GPUs is off in the port",
        "It is off in the original too, on the default CUDA target. To port it, choose a later `defaults.cuda`.",
    ),
    Rule(
        "fp8-format",
        "warning",
        "The port keeps CUDA's FP8 formats, and MI300X has others",
        """
        Its E4M3 reaches 240 and not 448, and has no negative zero. To use its hardware, take `__hip_fp8_e4m3_fnuz` or
        `__hip_fp8_e5m2_fnuz`, and convert stored data and scales.
        """,
    ),
    Rule(
        "other-random-numbers",
        "warning",
        "The port draws other random numbers from the same seed",
        """
        They have the same distribution. If a kernel draws them, its results differ from the original's, and the port
        fails. To have the rest checked, draw them beforehand and pass them in a buffer.
        """,
    ),
    Rule(
        "no-matrix-cores",
        "warning",
        "A tensor-core product is ported to plain arithmetic",
        "The chip has no matrix instruction for its type or its shape. Choose another, or call hipBLAS.",
    ),
    Rule(
        "narrow-matrix-cores",
        "info",
        "A tensor-core product is ported to the MFMA of 4 by 4 blocks",
        "That keeps a wavefront's two warps apart. For the full rate, rewrite the tile for rocWMMA and 64 lanes.",
    ),
    Rule(
        "moved-fragments",
        "warning",
        "The port of `mma.sync` moves its operands between lanes",
        "PTX and AMD's instructions want them in different lanes. `nvcuda::wmma` is ported with no such moves.",
    ),
    Rule(
        "looped-match",
        "info",
        "`__match_any_sync` is ported to a vote for each bit",
        "AMD GPUs have no such instruction. Match a narrower type where you can.",
    ),
    Rule(
        "unchecked",
        "info",
        "The build switches this off, so its port was neither compiled nor run",
        "To have it checked, define its macro in `build.flags`.",
    ),
    Rule(
        "blocking-copy",
        "warning",
        "An asynchronous copy is ported to loads and stores",
        "That is right, and overlaps less. Load the next tile into registers before computing on this one.",
    ),
    Rule(
        "software-textures",
        "warning",
        "The port samples textures in software",
        "The chip has no texture unit. Plain loads are faster where you need no filtering or wrapping.",
    ),
    Rule(
        "build-by-hand",
        "warning",
        "A part of a build file needs porting by hand",
        "A glob or a pattern rule may find an original in place of its port, or a script runs nvcc itself.",
    ),
    Rule(
        "untranslated",
        "error",
        "The port has no way to write an operation",
        "The `translate` check fails. The message names the operation. Move it out of the function that you port.",
    ),
    Rule(
        "no-kernel",
        "error",
        "Nothing in the function has a kernel schedule",
        "Its work only moves arrays, or is of a kind that the porter leaves to XLA. Keep the function as it is.",
    ),
)
