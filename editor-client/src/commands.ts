import * as vscode from "vscode";
import type { Argument } from "./protocol";
import type { Server } from "./server";

/** The palette's commands that start work on the active file. */
export function workflowCommands(server: Server): Record<string, () => Promise<void>> {
  const simply =
    (name: string, more: Argument = {}) =>
    () =>
      onActiveFile((uri) => server.execute(`lanewise.${name}`, { uri, ...more }));
  return {
    portToHip: simply("port", { to: "hip" }),
    portToPallas: simply("port", { to: "pallas" }),
    portToSparseCore: simply("port", { to: "sparsecore" }),
    portToJax: simply("port", { to: "jax" }),
    run: simply("run"),
    profile: simply("profile"),
    assembly: simply("assembly"),
    tune: simply("tune"),
    optimize: simply("optimize"),
    fix: simply("assist", { action: "fix" }),
    describe: simply("assist", { action: "describe" }),
    test: () => onActiveFile((uri) => test(server, uri)),
    generateTest: () => onActiveFile((candidate) => generateTest(server, candidate)),
    verify: () => onActiveFile((candidate) => withOriginal(server, "lanewise.verify", candidate)),
    profileFrom: () => onActiveFile((uri) => profileFrom(server, uri)),
    write: () => onActiveFile((uri) => write(server, uri)),
  };
}

export async function onActiveFile(work: (uri: string) => Promise<unknown>): Promise<void> {
  // The output channel and a proposal count as editors, and may have the focus.
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  const uri = editors.find((editor) => ["file", "untitled"].includes(editor?.document.uri.scheme ?? ""))?.document.uri;
  await (uri ? work(uri.toString()) : vscode.window.showInformationMessage("Open a CUDA, HIP or Python file first."));
}

/** A copy that the user may change, kept out of their workspace. */
export async function openExample(context: vscode.ExtensionContext, name: string): Promise<void> {
  const copy = vscode.Uri.joinPath(vscode.Uri.file(context.globalStorageUri.fsPath), "examples", name);
  const original = vscode.Uri.joinPath(context.extensionUri, "dist/examples", name);
  await vscode.workspace.fs.stat(copy).then(undefined, () => vscode.workspace.fs.copy(original, copy));
  await vscode.window.showTextDocument(copy, { viewColumn: vscode.ViewColumn.Beside });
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

async function generateTest(server: Server, candidate: string): Promise<void> {
  const files = (await withOriginal(server, "lanewise.generateTest", candidate))?.files ?? [];
  await Promise.all(
    vscode.workspace.textDocuments.filter(({ uri }) => files.includes(uri.fsPath)).map((document) => document.save()),
  );
  if (files[0]) {
    const options = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    await vscode.window.showTextDocument(vscode.Uri.file(files[0]), options);
  }
}

async function withOriginal(server: Server, command: string, candidate: string) {
  const title = "The original to compare this file with";
  const [original] = (await vscode.window.showOpenDialog({ title, defaultUri: vscode.Uri.parse(candidate) })) ?? [];
  return original && server.execute(command, { uri: original.toString(), candidate });
}
