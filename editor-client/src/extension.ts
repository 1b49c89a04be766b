import * as vscode from "vscode";
import { AssemblyView } from "./assembly";
import { type Report, Server } from "./server";
import { TargetChoice } from "./targets";

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const target = new TargetChoice(context.workspaceState);
  const assembly = new AssemblyView();
  const server = (running = new Server(() => target.name, assembly));
  const commands = {
    portToHip: () => onActiveFile((uri) => server.execute("lanewise.port", { uri, to: "hip" })),
    portToPallas: () => onActiveFile((uri) => server.execute("lanewise.port", { uri, to: "pallas" })),
    portToSparseCore: () => onActiveFile((uri) => server.execute("lanewise.port", { uri, to: "sparsecore" })),
    portToJax: () => onActiveFile((uri) => server.execute("lanewise.port", { uri, to: "jax" })),
    run: () => onActiveFile((uri) => server.execute("lanewise.run", { uri })),
    test: () => onActiveFile((uri) => test(server, uri)),
    generateTest: () => onActiveFile((candidate) => withOriginal(server, "lanewise.generateTest", candidate)),
    profile: () => onActiveFile((uri) => server.execute("lanewise.profile", { uri })),
    profileFrom: () => onActiveFile((uri) => profileFrom(server, uri)),
    clearProfile: () => server.execute("lanewise.clearProfile", {}),
    assembly: () => onActiveFile((uri) => server.execute("lanewise.assembly", { uri })),
    verify: () => onActiveFile((candidate) => withOriginal(server, "lanewise.verify", candidate)),
    tune: () => onActiveFile((uri) => improve(server, "lanewise.tune", uri)),
    optimize: () => onActiveFile((uri) => improve(server, "lanewise.optimize", uri)),
    write: () => onActiveFile((uri) => write(server, uri)),
    describe: () => onActiveFile((uri) => server.execute("lanewise.assist", { uri, action: "describe" })),
    chooseTarget: () => target.choose(server),
    restart: () => server.restart(),
  };
  context.subscriptions.push(
    target,
    assembly,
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

async function improve(server: Server, command: string, uri: string): Promise<void> {
  const report = await server.execute<Report & { diff: string; files: string[] }>(command, { uri });
  const best = report?.diff ? report.files[0] : undefined;
  if (best) {
    const title = "Yours, and the best candidate";
    await vscode.commands.executeCommand("vscode.diff", vscode.Uri.parse(uri), vscode.Uri.file(best), title);
  }
}

async function write(server: Server, uri: string): Promise<void> {
  const description = await vscode.window.showInputBox({ prompt: "The kernel to write, with this file as reference" });
  if (description !== undefined) {
    await server.execute("lanewise.assist", { uri, action: "write", description });
  }
}

async function profileFrom(server: Server, uri: string): Promise<void> {
  const title = "Reports of Nsight Compute, rocprofv3 or the JAX profiler";
  const reports = await vscode.window.showOpenDialog({ title, canSelectMany: true, defaultUri: vscode.Uri.parse(uri) });
  if (reports) {
    await server.execute("lanewise.profile", { uri, from: reports.map(String) });
  }
}

/** Tests are found and imported from disk. */
async function test(server: Server, uri: string): Promise<void> {
  await vscode.workspace.saveAll(false);
  await server.execute("lanewise.test", { uri });
}

async function withOriginal(server: Server, command: string, candidate: string): Promise<void> {
  const title = "The original to compare this file with";
  const [original] = (await vscode.window.showOpenDialog({ title, defaultUri: vscode.Uri.parse(candidate) })) ?? [];
  if (original) {
    await server.execute(command, { uri: original.toString(), candidate });
  }
}
