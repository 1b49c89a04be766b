from lsp_server import reports
from lsp_server.lsp.call import Arguments, Call
from lsp_server.lsp.commands.tune import offer
from workflows.loop.optimizing import optimize
from workflows.loop.task import TaskOutcome
from workflows.requests import TaskRequest
from workflows.workspace import Workspace


class OptimizeArguments(Arguments):
    review: bool = True


async def execute(call: Call) -> reports.Json:
    review = call.ask if call.arguments(OptimizeArguments).review else None

    async def work(request: TaskRequest, workspace: Workspace) -> dict[str, TaskOutcome]:
        return {"": await optimize(request, workspace, review)}

    return await offer(call, "Optimize", work)
