from lsp_server import reports
from lsp_server.lsp.call import Arguments, Call


async def execute(call: Call) -> reports.Json:
    settings = call.workspace(call.near(call.arguments(Arguments).uri)).settings
    return reports.targets_json(settings, settings.targets.values()) | {"chosen": call.editor.target}
