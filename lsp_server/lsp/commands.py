"""The server's commands. Each takes one object as its argument, and returns the JSON that the command line prints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from lsprotocol import types
from pydantic import BaseModel, ConfigDict, ValidationError

from lanewise.errors import CannotRun
from lanewise.findings import Finding
from lanewise.verdicts import Outcome
from lsp_server import reports
from lsp_server.lsp.checker import Checker
from lsp_server.lsp.delivery import deliver
from lsp_server.lsp.documents import path_of
from lsp_server.lsp.editor import Editor
from lsp_server.lsp.options import describe
from lsp_server.lsp.progress import Output, showing_progress
from workflows.files import dialect_of
from workflows.port import port
from workflows.requests import Options, PortRequest
from workflows.run import run
from workflows.settings import DIALECT_NAMES
from workflows.verify import verify
from workflows.workspace import Workspace


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    uri: str | None = None
    candidate: str | None = None
    to: Literal["hip", "pallas"] | None = None
    target: str | None = None
    entry: str | None = None
    inputs: str | None = None
    case: str | None = None
    args: tuple[str, ...] = ()
    seed: int | None = None
    rtol: float | None = None
    atol: float | None = None
    tuning: str | None = None
    lines: tuple[int, int] | None = None
    force: bool = False

    @classmethod
    def read(cls, given: Sequence[Any] | None) -> "Arguments":
        try:
            return cls.model_validate(given[0] if given else {})
        except ValidationError as error:
            raise CannotRun(f"The command's argument is not valid. {describe(error)}") from None

    def options(self, target: str | None) -> Options:
        return Options(target, self.entry, self.inputs, self.case, self.args, self.seed, self.rtol, self.atol)


def _file(uri: str | None, key: str = "uri") -> Path:
    path = path_of(uri) if uri else None
    if path is None:
        raise CannotRun(f"The command needs a file as its `{key}`. If the document is new, save it first.")
    return path


@dataclass
class Command:
    """One call of a command."""

    editor: Editor
    checker: Checker
    arguments: Arguments
    token: types.ProgressToken | None

    async def port(self) -> reports.Json:
        path = _file(self.arguments.uri)
        await self._need_trust()
        to = self.arguments.to or ("pallas" if path.suffix == ".py" else "hip")
        async with showing_progress(self.editor, f"Port to {DIALECT_NAMES[to]}", self.token) as progress:
            workspace = self._workspace(path, progress)
            target = self.arguments.target or workspace.settings.fitting(to, self.editor.target).name
            request = PortRequest(
                path, to, None, self.arguments.options(target), self.arguments.tuning, self.arguments.lines
            )
            outcome = await port(request, workspace)
        if self._has_changed(path, workspace):
            self.editor.say(f"{path.name} changed while it was being ported. The port is of the earlier text.")
        delivered = await deliver(outcome, self.editor, force=self.arguments.force)
        if not delivered:
            outcome = replace(outcome, files=())
        return self._report(path, outcome, workspace)

    async def verify(self) -> reports.Json:
        original, candidate = _file(self.arguments.uri), _file(self.arguments.candidate, "candidate")
        await self._need_trust()
        async with showing_progress(self.editor, f"Verify {candidate.name}", self.token) as progress:
            workspace = self._workspace(original, progress)
            dialect = dialect_of(workspace.files.read(candidate))
            target = self.arguments.target or workspace.settings.fitting(dialect, self.editor.target).name
            outcome = await verify(original, candidate, self.arguments.options(target), workspace)
        return self._report(candidate, outcome, workspace)

    async def run(self) -> reports.Json:
        path = _file(self.arguments.uri)
        await self._need_trust()
        output = Output(self.editor)
        async with showing_progress(self.editor, f"Run {path.name}", self.token) as progress:
            workspace = replace(self._workspace(path, progress), output=output.write)
            try:
                result = await run(path, self.arguments.options(self.arguments.target or self.editor.target), workspace)
            finally:
                output.flush()
        self._show_findings(path, result.evidence.findings, workspace)
        self._tell(reports.run_headline(result), reports.evidence_lines(result.evidence), result.is_clean)
        return reports.run_json(result) | output.kept

    async def targets(self) -> reports.Json:
        settings = self.editor.workspace(self._near(), self.editor.files()).settings
        return reports.targets_json(settings, settings.targets.values()) | {"chosen": self.editor.target}

    async def choose_target(self) -> reports.Json:
        """With no `target`, the defaults apply again."""
        if self.arguments.target:
            self.editor.workspace(self._near(), self.editor.files()).settings.named(self.arguments.target)
        self.editor.options = self.editor.options.model_copy(update={"target": self.arguments.target})
        self.checker.check_open_files()
        return await self.targets()

    def _near(self) -> Path:
        named = path_of(self.arguments.uri) if self.arguments.uri else None
        return named or next(iter(self.editor.roots), Path.cwd())

    async def _need_trust(self) -> None:
        if self.editor.options.trusted:
            return
        question = "This runs code from the workspace, and the programs and hosts that its lanewise.toml names."
        if not await self.editor.agrees(question, "Trust"):
            raise CannotRun("Nothing was run, because the workspace is not trusted.")
        self.editor.options = self.editor.options.model_copy(update={"trusted": True})
        self.checker.check_open_files()

    def _workspace(self, path: Path, progress: Callable[[str], None]) -> Workspace:
        return replace(self.editor.workspace(path, self.editor.files()), progress=progress)

    def _has_changed(self, path: Path, workspace: Workspace) -> bool:
        then, now = workspace.files.find(path), self.editor.files().find(path)
        return bool(then and now and then.text != now.text)

    def _show_findings(self, path: Path, findings: Sequence[Finding], workspace: Workspace) -> None:
        current = [finding for finding in findings if not self._has_changed(finding.span.path, workspace)]
        self.editor.publish(self.editor.diagnostics.put(path, "request", current))

    def _report(self, path: Path, outcome: Outcome, workspace: Workspace) -> reports.Json:
        self._show_findings(path, outcome.evidence.findings, workspace)
        is_verified = outcome.evidence.status == "verified"
        why = (check.detail for check in outcome.evidence.checks if check.result != "passed" and check.name != "device")
        headline = f"{reports.outcome_headline(outcome)}. {'' if is_verified else next(why, '')}".rstrip()
        self._tell(headline, reports.evidence_lines(outcome.evidence), is_verified)
        return reports.outcome_json(outcome)

    def _tell(self, headline: str, details: list[str], is_good: bool) -> None:
        self.editor.log("\n".join([*details, headline]))
        self.editor.say(headline, types.MessageType.Info if is_good else types.MessageType.Warning)


COMMANDS = {
    "lanewise.port": Command.port,
    "lanewise.verify": Command.verify,
    "lanewise.run": Command.run,
    "lanewise.targets": Command.targets,
    "lanewise.chooseTarget": Command.choose_target,
}
