import * as vscode from "vscode";
import type { Report } from "./protocol";

/** What `lanewise.assembly` returns: a file, and the source line of each of its rows. */
export interface Listing extends Report {
  file: string;
  rows: ({ path: string; line: number } | null)[];
}

/** Shows a listing beside its source, and marks in each the lines that go with the cursor in the other. */
export class AssemblyView implements vscode.Disposable {
  private readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.rangeHighlightBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.rangeHighlightForeground"),
  });
  private readonly subscriptions = [
    this.mark,
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
      this.follow(textEditor);
    }),
    // Its lines no longer go with the listing's rows.
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length > 0 && this.listing?.rows.some((row) => row?.path === document.uri.fsPath)) {
        this.listing = undefined;
        this.show(() => []);
      }
    }),
  ];
  private listing: Listing | undefined;

  async open(listing: Listing): Promise<void> {
    const source = vscode.window.activeTextEditor;
    this.listing = listing;
    const options = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    await vscode.window.showTextDocument(vscode.Uri.file(listing.file), options);
    if (source) {
      this.follow(source);
    }
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  private follow(editor: vscode.TextEditor): void {
    const listing = this.listing;
    if (!listing) {
      return;
    }
    const [path, at] = [editor.document.uri.fsPath, editor.selection.active.line];
    const place = path === listing.file ? listing.rows[at] : { path, line: at + 1 };
    const rows = listing.rows.flatMap((row, n) =>
      row && row.path === place?.path && row.line === place.line ? [n] : [],
    );
    this.show(
      (shown) => (shown === listing.file ? rows : shown === place?.path && rows.length > 0 ? [place.line - 1] : []),
      editor,
    );
  }

  private show(linesOf: (path: string) => number[], leader?: vscode.TextEditor): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const ranges = linesOf(editor.document.uri.fsPath).map((line) => new vscode.Range(line, 0, line, 0));
      editor.setDecorations(this.mark, ranges);
      if (ranges[0] && editor !== leader) {
        editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      }
    }
  }
}
