from lsp_server.lsp.call import Arguments, Call
from lsp_server.reports import Json, document


async def execute(call: Call) -> Json:
    call.arguments(Arguments)
    call.editor.publish(call.editor.profiles.clear())
    call.editor.refresh()
    return document()
