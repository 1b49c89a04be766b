"""Runs the original in the emulator, and keeps what each of its buffers held before and after each call."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backends.worker.python.arrays import Values, dtype_named, is_floating
from lanewise.errors import Faulted, Unavailable
from lanewise.findings import Finding
from lanewise.jobs.emulation import RACES, Capture, Emulation
from lanewise.targets import Target
from porting.from_cuda.draws import Draw, bytes_of, draws, harnessed
from porting.from_cuda.interface import Interface
from porting.from_cuda.launchers import Launcher
from workflows.native.emulating import Recorder
from workflows.workspace import Workspace

_KEPT_BYTES = 1 << 30


@dataclass(frozen=True)
class Call:
    draw: Draw
    before: dict[str, Values]
    after: dict[str, Values]

    @property
    def changed(self) -> list[str]:
        return [name for name in self.after if self.after[name].tobytes() != self.before[name].tobytes()]

    @property
    def has_nan(self) -> bool:
        return any(np.isnan(each.astype(np.float32)).any() for each in self.after.values() if is_floating(each.dtype))


@dataclass(frozen=True)
class Testimony:
    calls: tuple[Call, ...]
    faults: tuple[Finding, ...]
    """Errors and races in the original, which leave its results undefined."""
    launched: frozenset[str]
    notes: tuple[str, ...]
    recorder: Recorder
    seed: int

    async def shaken(self) -> dict[int, Call]:
        """The same calls with threads in reverse order and rounding upward, by the identity of their draws."""
        try:
            emulation = await self.recorder.run(Capture(self.seed, 0, keep_bytes=_KEPT_BYTES, is_shaken=True))
        except (Faulted, Unavailable):
            return {}
        return {id(call.draw): call for call in _calls(emulation, [call.draw for call in self.calls])}


async def witness(launcher: Launcher, interface: Interface, home: Target, seed: int, workspace: Workspace) -> Testimony:
    """Raises `Unavailable` for what the emulator lacks, and `Faulted` if the original does not build or end."""
    workspace.progress("Running the original in the emulator")
    bold = await _witness(launcher, interface, home, seed, workspace, is_tame=False)
    is_defined = not bold.faults and not any(
        call.has_nan for call in bold.calls if call.draw.values == bold.calls[0].draw.values
    )
    if is_defined or any(each.code in RACES for each in bold.faults):
        return bold
    return await _witness(launcher, interface, home, seed, workspace, is_tame=True)


async def _witness(
    launcher: Launcher, interface: Interface, home: Target, seed: int, workspace: Workspace, *, is_tame: bool
) -> Testimony:
    wanted = draws(launcher, interface, is_tame=is_tame)
    recorder = Recorder(await asyncio.to_thread(harnessed, launcher, wanted, home.gpu), home, (), workspace)
    emulation = await recorder.run(Capture(seed, 0, keep_bytes=_KEPT_BYTES))
    assert emulation.recording
    calls, found = _calls(emulation, wanted), [each.finding for each in emulation.findings]
    faults = [each for each in found if each.severity == "error" or each.code in (*RACES, "launch-failed")]
    if len(calls) < len(wanted) and not faults:
        message = f"It ended with status {emulation.status} at {dict(wanted[len(calls)].sizes)}."
        faults = [Finding(launcher.span, "crash", "error", "emulator", message)]
    notes = ("The original is not defined on negative or large values, so only positive ones were tried.",) * is_tame
    launched = frozenset(each.kernel for each in emulation.recording.launches)
    return Testimony(tuple(calls), tuple(faults), launched, notes, recorder, seed)


def _calls(emulation: Emulation, wanted: Sequence[Draw]) -> list[Call]:
    """Those that came to their end."""
    assert emulation.recording
    copies: dict[int, list[bytes]] = {}
    for copy in emulation.recording.copies:
        if copy.digest in emulation.recording.contents:
            copies.setdefault(copy.size, []).append(emulation.recording.contents[copy.digest])
    calls = []
    for draw in wanted:
        held = {each.array: copies.get(each.count * bytes_of(each.array.dtype), []) for each in draw.buffers}
        if all(len(each) >= 2 for each in held.values()):
            before, after = (
                {array.name: np.frombuffer(each[at], dtype_named(array.dtype)) for array, each in held.items()}
                for at in (0, -1)
            )
            calls.append(Call(draw, before, after))
    return calls
