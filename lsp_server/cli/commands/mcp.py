from typing import Annotated

from typer import Option

from lsp_server.cli.flags import Python, Trust


def mcp(
    skill: Annotated[bool, Option("--skill", help="Print SKILL.md, which teaches an agent the loop.")] = False,
    python: Python = "",
    trust: Trust = False,
) -> None:
    """Offer these workflows to a coding agent, by the Model Context Protocol over standard streams."""
    from lsp_server.agents import server

    if skill:
        print(server.skill(), end="")
    else:
        server.serve(trust, python)
