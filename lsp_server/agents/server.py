"""The MCP server's life. Each public method of `Tools` is a tool."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from backends.worker.client import Workers
from lanewise import __version__
from lanewise.errors import CannotRun, Faulted
from lsp_server import reports
from lsp_server.agents.tools import Tools


def skill() -> str:
    return (resources.files(__package__) / "SKILL.md").read_text()


def serve(trusted: bool, python: str) -> None:
    async def with_workers() -> None:
        async with Workers() as workers:
            server = MCPServer("lanewise", version=__version__, instructions=skill().split("---\n", 2)[2])
            for name, method in inspect.getmembers(Tools(workers, trusted, python), inspect.iscoroutinefunction):
                if not name.startswith("_"):
                    server.tool(name)(_reporting_trouble(method))
            await server.run_stdio_async()

    asyncio.run(with_workers())


def _reporting_trouble(tool: Callable[..., Awaitable[reports.Json]]) -> Callable[..., Awaitable[reports.Json]]:
    @functools.wraps(tool)
    async def called(**arguments: Any) -> reports.Json:
        try:
            return await tool(**arguments)
        except Faulted as fault:
            return reports.document(findings=reports.findings_json(fault.findings))
        except CannotRun as error:
            raise ToolError(str(error)) from None

    return called
