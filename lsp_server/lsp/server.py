"""The protocol's handlers. Each is a few lines, and hands its work on."""

import asyncio
import logging
import os
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer

from lanewise import __version__
from lanewise.errors import CannotRun, Faulted
from lsp_server import reports
from lsp_server.lsp.actions import code_actions
from lsp_server.lsp.checker import Checker
from lsp_server.lsp.commands import COMMANDS, Arguments, Command
from lsp_server.lsp.documents import Document, Positions, path_of
from lsp_server.lsp.editor import Editor

_log = logging.getLogger(__name__)

_ACTION_KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.Refactor, types.CodeActionKind.RefactorRewrite]


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return True


class Server:
    """Needs a running event loop."""

    def __init__(self) -> None:
        self.lsp = LanguageServer("lanewise", __version__)
        self.editor = Editor(self.lsp)
        self.checker = Checker(self.editor)
        self.exited = asyncio.Event()
        self.was_shut_down = False
        features = self.lsp.protocol.fm
        # pygls's own documents and command runner give way: see `documents`, and a command must be cancellable.
        features.builtin_features.update(
            {
                types.TEXT_DOCUMENT_DID_OPEN: self.did_open,
                types.TEXT_DOCUMENT_DID_CHANGE: self.did_change,
                types.TEXT_DOCUMENT_DID_CLOSE: self.did_close,
                types.WORKSPACE_EXECUTE_COMMAND: self.execute_command,
                types.EXIT: lambda _: self.exited.set(),
            }
        )
        features.features.update(
            {
                types.INITIALIZE: self.initialize,
                types.INITIALIZED: self.watch_folders,
                types.SHUTDOWN: self.shutdown,
                types.TEXT_DOCUMENT_DID_SAVE: self.did_save,
                types.TEXT_DOCUMENT_CODE_ACTION: self.code_action,
                types.WORKSPACE_DID_CHANGE_CONFIGURATION: self.did_change_configuration,
                types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self.watch_folders,
            }
        )
        features.feature_options[types.TEXT_DOCUMENT_CODE_ACTION] = types.CodeActionOptions(_ACTION_KINDS)
        features.commands.update(dict.fromkeys(COMMANDS, self.execute_command))

    def initialize(self, params: types.InitializeParams) -> None:
        self.editor.positions = Positions(self.lsp.workspace.position_encoding or "utf-16")
        self._take_options(params.initialization_options)
        # The number of a client outside this container means nothing in it.
        if params.process_id and _is_alive(params.process_id):
            self.checker.in_background(self._exit_with(params.process_id))

    async def _exit_with(self, client: int) -> None:
        while _is_alive(client):
            await asyncio.sleep(1)
        self.exited.set()

    def watch_folders(self, _: object) -> None:
        self.checker.in_background(self.checker.watcher.watch(self.editor.roots))

    def did_change_configuration(self, params: types.DidChangeConfigurationParams) -> None:
        given = params.settings.get("lanewise") if isinstance(params.settings, dict) else None
        if isinstance(given, dict):
            # Configuration may come from a file in the workspace, which cannot vouch for itself.
            self._take_options({key: value for key, value in given.items() if key != "trusted"})
            self.checker.check_open_files()

    def _take_options(self, given: object) -> None:
        try:
            self.editor.options = self.editor.options.updated(given)
        except CannotRun as error:
            self.editor.say(str(error), types.MessageType.Error)

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if path := path_of(item.uri):
            self.editor.documents[path] = Document(item.uri, path, item.version, item.text)
            self.checker.check(path)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self.editor.document(params.text_document.uri):
            self.editor.edit(document.path, params)
            self.checker.edited(document.path)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        if document := self.editor.document(params.text_document.uri):
            self.checker.saved(document.path)

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        if document := self.editor.document(params.text_document.uri):
            del self.editor.documents[document.path]
            self.checker.closed(document.path)

    def code_action(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        document = self.editor.document(params.text_document.uri)
        return code_actions(self.editor, document.source, params) if document else []

    async def execute_command(self, params: types.ExecuteCommandParams) -> Any:
        """What cannot run is shown to the user and returned as `error`, as the command line exits with 2."""
        if params.command not in COMMANDS:
            raise JsonRpcInvalidParams(f"There is no command {params.command}. There are {', '.join(COMMANDS)}.")
        try:
            command = Command(self.editor, self.checker, Arguments.read(params.arguments), params.work_done_token)
            return await COMMANDS[params.command](command)
        except (CannotRun, Faulted) as error:
            cause = str(error)
        except JsonRpcException as error:
            cause = f"The editor refused a request: {error}"
        except Exception as error:
            _log.exception("%s failed", params.command)
            cause = f"{params.command} failed inside Lanewise: {type(error).__name__}: {error}"
        self.editor.say(cause, types.MessageType.Error)
        return reports.document(error=cause)

    def shutdown(self, _: None) -> None:
        self.was_shut_down = True
        self.checker.stop()
