"""The `lanewise` command."""

import gc
import logging
import os
import sys


def main() -> None:
    # At the usual pace, the collector takes a fifth of the time to start.
    gc.set_threshold(50_000)
    # A workspace on PYTHONPATH may have a `backends` or `analyzers` of its own.
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    if os.environ.get("LANEWISE_DEBUG"):
        logging.basicConfig()
        for package in ("lsp_server", "backends"):
            logging.getLogger(package).setLevel(logging.DEBUG)
    # An editor is waiting, and needs nothing of the command line.
    if sys.argv[1:] == ["serve"]:
        from lsp_server.lsp.stdio import serve_stdio

        serve_stdio()
    from lsp_server.cli.app import app

    gc.freeze()
    app(prog_name="lanewise")


if __name__ == "__main__":
    main()
