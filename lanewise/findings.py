"""What Lanewise has to say about a line."""

from dataclasses import dataclass
from typing import Literal

from lanewise.spans import Span

Severity = Literal["error", "warning", "info", "hint"]

# Who saw it: reading the source, a porter, a real compiler, the user's code as it ran, the emulator or a device.
Origin = Literal["analysis", "port", "compiler", "run", "emulator", "device"]


@dataclass(frozen=True)
class Edit:
    span: Span
    text: str


@dataclass(frozen=True)
class Fix:
    title: str
    edits: tuple[Edit, ...]
    is_safe: bool = False
    """Whether every result stays as it was, bit for bit. Only such a fix is ever applied without being chosen."""


@dataclass(frozen=True)
class Finding:
    """`code` is a kebab-case name for the problem. `message` gives the cause, the figure and the remedy."""

    span: Span
    code: str
    severity: Severity
    origin: Origin
    message: str
    fixes: tuple[Fix, ...] = ()

    @property
    def placed_message(self) -> str:
        return f"{self.span.brief}: {self.message}"
