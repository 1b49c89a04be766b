from dataclasses import replace

from lsp_server import reports
from lsp_server.lsp.call import Arguments, Call, file_of
from lsp_server.lsp.progress import Output, showing_progress
from workflows.run import run


async def execute(call: Call) -> reports.Json:
    given = call.arguments(Arguments)
    path = file_of(given.uri)
    await call.need_trust()
    output = Output(call.editor)
    async with showing_progress(call.editor, f"Run {path.name}", call.token) as progress:
        workspace = replace(call.workspace(path, progress), output=output.write)
        try:
            result = await run(path, given.options(given.target or call.editor.target), workspace)
        finally:
            output.flush()
    call.show_findings(path, result.evidence.findings, workspace)
    call.tell(reports.run_headline(result), reports.evidence_lines(result.evidence), result.is_clean)
    return reports.run_json(result) | output.kept
