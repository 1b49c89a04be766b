"""Code actions: quick fixes for findings, and the ports and runs that apply to a place in a file."""

from collections.abc import Iterator

from lsprotocol import types

from analyzers.python.outline import outline
from lanewise.chips import Dialect
from lanewise.errors import CannotRun
from lanewise.findings import Fix
from lanewise.sources import Source
from lsp_server.lsp.editor import Editor
from workflows.files import dialect_of
from workflows.python.inputs import add_inputs
from workflows.python.loading import CONVENTIONAL_HELPERS, entries_with_inputs
from workflows.settings import DIALECT_NAMES
from workflows.workspace import Workspace

_PORT = types.CodeActionKind.RefactorRewrite
_RUN = types.CodeActionKind.Refactor


def code_actions(editor: Editor, source: Source, params: types.CodeActionParams) -> list[types.CodeAction]:
    lines = range(params.range.start.line + 1, params.range.end.line + 2)
    actions = list(_quick_fixes(editor, source, lines))
    try:
        workspace = editor.workspace(source.path, editor.files())
        offers = _python_actions if dialect_of(source) == "pallas" else _native_actions
        actions += offers(editor, source, lines, workspace)
    except CannotRun:
        pass  # There is no kernel work here, or the settings are wrong, which a check has already said.
    wanted = params.context.only
    return [one for one in actions if not wanted or any(f"{one.kind}.".startswith(f"{kind}.") for kind in wanted)]


def _quick_fixes(editor: Editor, source: Source, lines: range) -> Iterator[types.CodeAction]:
    for finding in editor.diagnostics.of(source.path):
        if finding.span.line < lines.stop and max(finding.span.line, finding.span.end_line) >= lines.start:
            for fix in finding.fixes:
                yield _fix_action(editor, fix, [editor.diagnostic(finding, source)])


def _fix_action(editor: Editor, fix: Fix, diagnostics: list[types.Diagnostic] | None = None) -> types.CodeAction:
    files = editor.files()
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in fix.edits:
        source = files.read(edit.span.path)
        change = types.TextEdit(editor.positions.range(edit.span, source), edit.text.replace("\n", source.newline))
        changes.setdefault(editor.uri(source.path), []).append(change)
    return types.CodeAction(
        fix.title, types.CodeActionKind.QuickFix.value, diagnostics, edit=types.WorkspaceEdit(changes)
    )


def _native_actions(editor: Editor, source: Source, lines: range, workspace: Workspace) -> Iterator[types.CodeAction]:
    if source.language == "cuda":
        # On a line that would break on AMD, the port is the fix.
        mends = any(
            one.code == "wavefront-width" and one.span.line in lines for one in editor.diagnostics.of(source.path)
        )
        yield _port_action(editor, source, "hip", workspace, types.CodeActionKind.QuickFix if mends else _PORT)
    yield _run_action(editor, source, workspace)


def _python_actions(editor: Editor, source: Source, lines: range, workspace: Workspace) -> Iterator[types.CodeAction]:
    shape = outline(source)
    ready = entries_with_inputs(source, workspace)
    if not ready and not shape.imports_from("jax"):
        return
    here = [
        found
        for found in shape.definitions
        if found.first_line < lines.stop and found.last_line >= lines.start and found.name not in CONVENTIONAL_HELPERS
    ]
    entries = [found.name for found in here if found.name in ready] or ready
    if len(here) == 1 and here[0].name not in ready and here[0].parameters:
        yield _fix_action(editor, add_inputs(source, here[0]))
        entries = entries or [here[0].name]
    for entry in entries:
        if not shape.kernels_behind(entry):
            yield _port_action(editor, source, "pallas", workspace, _PORT, entry)
    if ready or shape.is_script:
        yield _run_action(editor, source, workspace, None if shape.is_script else entries[0])


def _port_action(
    editor: Editor,
    source: Source,
    to: Dialect,
    workspace: Workspace,
    kind: types.CodeActionKind,
    entry: str | None = None,
) -> types.CodeAction:
    target = workspace.settings.fitting(to, editor.target)
    title = f"Port to {DIALECT_NAMES[to]} ({f'{entry}, ' if entry else ''}for {target.name})"
    arguments = {"uri": editor.uri(source.path), "to": to, "entry": entry}
    return types.CodeAction(title, kind.value, command=types.Command(title, "lanewise.port", arguments=[arguments]))


def _run_action(editor: Editor, source: Source, workspace: Workspace, entry: str | None = None) -> types.CodeAction:
    target = workspace.settings.fitting(dialect_of(source), editor.target)
    title = f"Run on target ({target.name})"
    arguments = {"uri": editor.uri(source.path), "target": target.name, "entry": entry}
    return types.CodeAction(title, _RUN.value, command=types.Command(title, "lanewise.run", arguments=[arguments]))
