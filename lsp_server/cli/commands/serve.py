from typing import Annotated

from typer import Option


def serve(stdio: Annotated[bool, Option("--stdio", hidden=True)] = True) -> None:
    """Speak the Language Server Protocol over standard streams."""
    from lsp_server.lsp.stdio import serve_stdio

    serve_stdio()
