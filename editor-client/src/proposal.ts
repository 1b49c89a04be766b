import { basename } from "node:path";
import * as vscode from "vscode";
import type { Job } from "./jobs";
import type { Outcome } from "./protocol";

/** A file's text, or undefined where there is no such file. */
type Content = string | undefined;

/** New text that a job made. Nothing is written until it is accepted, and what it replaced is kept. */
export class Proposal {
  private static count = 0;
  readonly id = String(++Proposal.count);
  readonly files: { uri: vscode.Uri; text: string }[];
  state: "open" | "accepted" | "discarded" = "open";
  private replaced: Content[] = [];
  private written: Content[] = [];

  constructor(
    readonly job: Job,
    readonly outcome: Outcome,
  ) {
    // A task's files are copies in its workspace, and stand for the source.
    const destination = (n: number) => (outcome.workspace ? job.source : vscode.Uri.file(outcome.files[n] ?? ""));
    this.files = (outcome.texts ?? []).map((text, n) => ({ uri: destination(n), text }));
  }

  get name(): string {
    return basename((this.files[0]?.uri ?? this.job.source).fsPath);
  }

  async hasSourceChanged(): Promise<boolean> {
    const before = this.job.sourceText;
    return this.state === "open" && before !== undefined && before !== (await contentOf(this.job.source));
  }

  /** False if the user kept what was there. */
  async accept(): Promise<boolean> {
    const current = await Promise.all(this.files.map(({ uri, text }) => contentOf(uri, text)));
    const isSource = (uri: vscode.Uri) => uri.toString() === this.job.source.toString();
    const lost = this.files.filter(
      ({ uri, text }, n) => ![undefined, text, isSource(uri) ? this.job.sourceText : text].includes(current[n]),
    );
    if (!(await mayOverwrite(lost))) {
      return false;
    }
    await put(this.files.map(({ uri, text }) => [uri, text]));
    // Saving may have formatted it.
    this.written = await Promise.all(this.files.map(({ uri, text }) => contentOf(uri, text)));
    [this.replaced, this.state] = [current, "accepted"];
    return true;
  }

  async undo(): Promise<void> {
    const current = await Promise.all(this.files.map(({ uri }, n) => contentOf(uri, this.written[n])));
    if (await mayOverwrite(this.files.filter((_, n) => current[n] !== undefined && current[n] !== this.written[n]))) {
      await put(this.files.map(({ uri }, n) => [uri, this.replaced[n]]));
      this.state = "open";
    }
  }
}

/** A file that holds what is expected is not opened, since every other language server would then report on it. */
async function contentOf(uri: vscode.Uri, expected?: string): Promise<Content> {
  if (expected !== undefined && (await isSavedAs(uri, expected))) {
    return expected;
  }
  const exists = await vscode.workspace.fs.stat(uri).then(
    () => true,
    () => false,
  );
  return exists ? (await vscode.workspace.openTextDocument(uri)).getText() : undefined;
}

async function isSavedAs(uri: vscode.Uri, text: string): Promise<boolean> {
  const isDirty = vscode.workspace.textDocuments.some((each) => each.isDirty && each.uri.toString() === uri.toString());
  const saved = await vscode.workspace.fs.readFile(uri).then(undefined, () => undefined);
  return !isDirty && saved !== undefined && Buffer.from(text).equals(saved);
}

async function mayOverwrite(files: { uri: vscode.Uri }[]): Promise<boolean> {
  const question = `This would overwrite your text in ${files.map(({ uri }) => basename(uri.fsPath)).join(", ")}.`;
  return (
    files.length === 0 || (await vscode.window.showWarningMessage(question, { modal: true }, "Overwrite")) !== undefined
  );
}

/** As one edit. It is saved, because the user's own build looks for a port's headers on disk. */
async function put(files: [vscode.Uri, Content][]): Promise<void> {
  const edit = new vscode.WorkspaceEdit();
  const edited = [];
  for (const [uri, text] of files) {
    if (text === undefined) {
      edit.deleteFile(uri, { ignoreIfNotExists: true });
    } else if (await isSavedAs(uri, text)) {
      continue;
    } else if ((await contentOf(uri)) === undefined) {
      edit.createFile(uri, { contents: Buffer.from(text) });
    } else {
      const document = await vscode.workspace.openTextDocument(uri);
      edit.replace(uri, new vscode.Range(0, 0, document.lineCount, 0), text);
      edited.push(document);
    }
  }
  if (!(await vscode.workspace.applyEdit(edit))) {
    throw new Error("The editor did not take the change. Check that the folder can be written to.");
  }
  await Promise.all(edited.map((document) => document.save()));
}
