"""What the compiler said when it refused, and the line that it meant if there is any sign of one."""

import re
import traceback
from pathlib import Path

from backends.worker.tracing.origins import users_stack
from lanewise.kernels import Refusal
from lanewise.spans import Span

_CAUSE_CHARACTERS = 300
_TEXT_CHARACTERS = 4000
_PREAMBLE = re.compile(
    r"^(?:[A-Z_]+: |E\d+: |Mosaic failed to compile TPU kernel: |Failed to [\w ]+ (?:pipeline|module)\.\s*"
    r"|\S+:\d+:\d+: error: )+"
)


def refusal(error: Exception, tree: Path) -> Refusal:
    return Refusal(
        str(error)[:_TEXT_CHARACTERS], cause(error), _failing_equation(error, tree) or _location(error, tree)
    )


def cause(error: BaseException) -> str:
    text = _PREAMBLE.sub("", str(error).strip().rpartition("Error details: ")[2].split("\n\n")[0])
    text = re.split(r": %\d+ = |(?:\S+: note: )?see current operation|Please file an issue", text)[0]
    return (" ".join(text.split())[:_CAUSE_CHARACTERS] or type(error).__name__).rstrip(".") + "."


def _failing_equation(error: Exception, tree: Path) -> Span | None:
    """The innermost equation that JAX was lowering when it gave up."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        equation = frame.f_locals.get("eqn")
        is_inside_kernel = hasattr(equation, "source_info") and "pallas" in frame.f_code.co_filename
        if is_inside_kernel and (stack := users_stack(equation, tree)):
            return stack[0]
    return None


def _location(error: Exception, tree: Path) -> Span | None:
    """From an MLIR location in the message, or from the traceback that JAX makes of one."""
    for chained in filter(None, (error, error.__cause__, error.__context__)):
        if found := re.search(rf'"({re.escape(str(tree))}/[^"]+)":(\d+):(\d+)', str(chained)):
            return Span(Path(found.group(1)), int(found.group(2)), int(found.group(3)) + 1)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(f"{tree}/")]
    return Span(Path(frames[-1].filename), frames[-1].lineno or 1) if frames else None
