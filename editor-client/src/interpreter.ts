import * as vscode from "vscode";

/** The part of the Python extension's interface that is used. */
interface PythonExtension {
  environments: {
    getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
    resolveEnvironment(path: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

/** The Python that the user chose for the workspace, or "" if they chose none. */
export async function workspacePython(): Promise<string> {
  if (!vscode.workspace.isTrusted) {
    return "";
  }
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const environments = (await pythonExtension())?.environments;
  if (environments) {
    const chosen = await environments.resolveEnvironment(environments.getActiveEnvironmentPath(folder));
    return chosen?.executable.uri?.fsPath ?? "";
  }
  const named = vscode.workspace.getConfiguration("python", folder).get("defaultInterpreterPath", "");
  return named.replace("${workspaceFolder}", folder?.fsPath ?? "");
}

export async function onDidChoosePython(listener: () => unknown): Promise<vscode.Disposable | undefined> {
  return (await pythonExtension())?.environments.onDidChangeActiveEnvironmentPath(listener);
}

async function pythonExtension(): Promise<PythonExtension | undefined> {
  return vscode.extensions
    .getExtension<PythonExtension>("ms-python.python")
    ?.activate()
    .then(undefined, () => undefined);
}
