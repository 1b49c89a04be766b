import * as vscode from "vscode";
import { Server } from "./server";
import { TargetChoice } from "./targets";

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const target = new TargetChoice(context.workspaceState);
  const server = (running = new Server(() => target.name));
  const commands = {
    portToHip: () => onActiveFile((uri) => server.execute("lanewise.port", { uri, to: "hip" })),
    portToPallas: () => onActiveFile((uri) => server.execute("lanewise.port", { uri, to: "pallas" })),
    run: () => onActiveFile((uri) => server.execute("lanewise.run", { uri })),
    verify: () => onActiveFile((candidate) => verify(server, candidate)),
    chooseTarget: () => target.choose(server),
    restart: () => server.restart(),
  };
  context.subscriptions.push(
    target,
    server,
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`lanewise.editor.${name}`, run)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("lanewise.target")) {
        await target.remember(undefined);
      }
      if (change.affectsConfiguration("lanewise.serverPath")) {
        await server.restart();
      } else if (change.affectsConfiguration("lanewise")) {
        await server.sendSettings();
      }
    }),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

async function onActiveFile(work: (uri: string) => Promise<unknown>): Promise<void> {
  // The output channel counts as an editor, and may have the focus.
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  const uri = editors.find((editor) => editor && editor.document.uri.scheme !== "output")?.document.uri;
  await (uri ? work(uri.toString()) : vscode.window.showInformationMessage("Open a CUDA, HIP or Python file first."));
}

async function verify(server: Server, candidate: string): Promise<void> {
  const title = "The original to compare this file with";
  const [original] = (await vscode.window.showOpenDialog({ title, defaultUri: vscode.Uri.parse(candidate) })) ?? [];
  if (original) {
    await server.execute("lanewise.verify", { uri: original.toString(), candidate });
  }
}
