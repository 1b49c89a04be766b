from lsp_server import reports
from lsp_server.lsp.call import Arguments, Call
from lsp_server.lsp.progress import showing_progress
from workflows.adding_targets import add_target
from workflows.settings.reading import users_own_path


class AddTargetArguments(Arguments):
    host: str
    name: str = ""
    chip: str = ""
    python: str = ""


async def execute(call: Call) -> reports.Json:
    given = call.arguments(AddTargetArguments)
    async with showing_progress(call.editor, f"Add {given.host}", call.token) as progress:
        workspace = call.workspace(call.near(given.uri), progress)
        target = await add_target(given.host, workspace, name=given.name, chip=given.chip, python=given.python)
    call.tell(reports.added_line(target, users_own_path()), [], True)
    return reports.targets_json(workspace.settings, [target])
