"""The checks of a port to HIP, program by program."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace

from analyzers.cuda.linkage import defines_main, mentions_kernel
from lanewise.errors import CannotRun
from lanewise.targets import Target
from lanewise.verdicts import Check, Evidence, not_compared
from workflows.check.gpu_compiler import compile_check
from workflows.port import verdict_cache
from workflows.port.hip_translation import ProgramPair, Translation, in_script
from workflows.programs.pytorch import with_pytorch
from workflows.targets.devices import find_device, without_device
from workflows.verify.native import verify_extension, verify_native
from workflows.workspace import Workspace
from workflows.workspace.concurrency import together
from workflows.workspace.requests import Options

_CORES_A_PROGRAM = 2


class HipChecks:
    def __init__(self, target: Target, options: Options, workspace: Workspace) -> None:
        self._target, self._options, self._workspace = target, options, workspace
        self._turns = asyncio.Semaphore(max((os.cpu_count() or 1) // _CORES_A_PROGRAM, 1))

    async def of(self, translation: Translation) -> Evidence:
        pairs, root = translation.pairs, translation.layout.root
        if len(pairs) == 1 and not pairs[0].use:
            return await self._of_program(pairs[0], is_alone=True)
        names = [e.use.module if e.use else os.path.relpath(e.script or e.original.main.path, root) for e in pairs]
        finished: list[str] = []

        async def in_turn(pair: ProgramPair, name: str) -> Evidence:
            async with self._turns:
                evidence = await self._remembered(pair, is_alone=len(pairs) == 1)
            finished.append(name)
            is_only_compiled = evidence.has_passed("compile") and len(evidence.checks) == 1
            result = "compiled" if is_only_compiled else evidence.status
            self._workspace.announce(f"{name}: {result} ({len(finished)} of {len(pairs)})")
            return evidence

        return _merged(await together(*map(in_turn, pairs, names)), names)

    async def _remembered(self, pair: ProgramPair, *, is_alone: bool) -> Evidence:
        key = pair, self._target, self._options, self._workspace.settings.target("cuda")
        if earlier := verdict_cache.recall(key):
            return earlier
        try:
            evidence = await (self._of_extension(pair) if pair.use else self._of_program(pair, is_alone=False))
        except CannotRun as refusal:
            if is_alone:
                raise
            return not_compared(str(refusal))
        verdict_cache.remember(key, evidence)
        return evidence

    async def _of_program(self, pair: ProgramPair, *, is_alone: bool) -> Evidence:
        """Among several, a file that has neither a kernel nor a `main` has nothing to run, and is only compiled."""
        target, workspace = self._target, self._workspace
        has_kernels = any(map(mentions_kernel, pair.original.sources))
        if has_kernels or is_alone or defines_main(pair.original.main):
            return _placed(await verify_native(pair.original, pair.port, target, self._options, workspace), pair)
        return _placed(await compile_check(await with_pytorch(pair.port, target, workspace), target, workspace), pair)

    async def _of_extension(self, pair: ProgramPair) -> Evidence:
        """Where Python settles nothing, and on a device, its kernels are launched by a harness."""
        assert pair.use
        target, workspace, inputs = self._target, self._workspace, self._options.inputs
        is_launch = inputs and "<<<" in inputs
        whole = (
            None
            if is_launch
            else await verify_extension(pair.original, pair.port, pair.use, target, self._options, workspace)
        )
        has_device = await find_device(target, workspace)
        if whole and (whole.status == "failed" or inputs or (whole.status == "verified" and not has_device)):
            unrun = (
                Evidence.skipped("device", "It was not tried on the device.") if has_device else without_device(target)
            )
            return _placed(whole, pair) + unrun
        names = [each.original.main.path.name for each in pair.parts]
        kernels = _merged([await self._of_program(each, is_alone=False) for each in pair.parts], names)
        if not whole:
            return kernels
        if whole.status == "unverified" and kernels.status != "unverified":
            return kernels + Evidence(notes=(f"Through Python it could not be verified. {whole.obstacle}",))
        return _placed(whole, pair) + Evidence(tuple(each for each in kernels.checks if each.name == "device"))


def _placed(evidence: Evidence, pair: ProgramPair) -> Evidence:
    return replace(evidence, findings=tuple(in_script(finding, pair) for finding in evidence.findings))


def _merged(parts: Sequence[Evidence], names: Sequence[str]) -> Evidence:
    """Each check of a folder is as good as it was for the worst of its programs."""
    if len(parts) == 1:
        return parts[0]
    results = [(name, check) for name, part in zip(names, parts, strict=True) for check in part.checks]
    checks = []
    for kind in dict.fromkeys(check.name for _, check in results):
        alike = [(name, check) for name, check in results if check.name == kind]
        name, worst = min(alike, key=lambda each: each[1].merit)
        count = sum(check.result == worst.result for _, check in alike)
        checks.append(
            Check(kind, worst.result, f"{worst.result.title()} for {count} of {len(alike)}. {name}: {worst.detail}")
        )
    notes: list[str] = []
    for name, part in zip(names, parts, strict=True):
        verdict = [f"{part.status.title()}. {part.obstacle}"] * bool(part.obstacle)
        notes += (f"{name}: {note}" for note in (*verdict, *part.notes))
    timings = tuple(timing for part in parts for timing in part.timings)
    findings = tuple(dict.fromkeys(finding for part in parts for finding in part.findings))
    return Evidence(tuple(checks), findings, tuple(notes), timings)
