import * as vscode from "vscode";
import { BUTTONS, evidencePage } from "./evidence";
import type { Job } from "./jobs";
import { Proposal } from "./proposal";
import { isOutcome } from "./protocol";

const SCHEME = "lanewise-proposal";
const MOST_KEPT = 30;

/** Opens what a job made as a diff, with its evidence beside it, to accept or discard. */
export class Reviews implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<undefined>();
  private readonly accepted = new vscode.EventEmitter<Proposal>();
  readonly onDidChangeProposals = this.changed.event;
  readonly onDidAccept = this.accepted.event;
  proposals: Proposal[] = [];
  private shown: Proposal | undefined;
  private panel: vscode.WebviewPanel | undefined;
  private readonly subscriptions = [
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.toString() === this.shown?.job.source.toString()) {
        void this.render();
      }
    }),
  ];

  constructor(private readonly media: vscode.Uri) {}

  async take(job: Job): Promise<void> {
    if (!isOutcome(job.report) || job.argument.quiet) {
      return;
    }
    const cases = Object.values(job.report.cases ?? {});
    const fresh = (cases.length > 0 ? cases : [job.report]).map((outcome) => new Proposal(job, outcome));
    this.proposals = [...fresh, ...this.proposals].slice(0, MOST_KEPT);
    this.changed.fire(undefined);
    await this.open(fresh[0]?.id);
  }

  async open(id: string | undefined, file = 0): Promise<void> {
    const proposal = (this.shown = this.find(id));
    const uri = proposal?.files[file]?.uri;
    if (!proposal) {
      return;
    }
    if (uri) {
      const proposed = uri.with({ scheme: SCHEME, query: proposal.id, fragment: String(file) });
      const title = `${uri.path.replace(/.*\//, "")} (proposed)`;
      const options = { viewColumn: vscode.ViewColumn.One };
      await (file === 0
        ? vscode.commands.executeCommand("vscode.diff", proposal.job.source, proposed, title, options)
        : vscode.window.showTextDocument(proposed, options));
    }
    this.panel ??= this.newPanel();
    this.panel.reveal(vscode.ViewColumn.Two, true);
    await this.render();
  }

  async accept(id: unknown): Promise<void> {
    const proposal = this.find(id);
    const first = proposal?.files[0];
    if (first && proposal.state !== "accepted" && (await proposal.accept())) {
      await vscode.window.showTextDocument(first.uri, { viewColumn: vscode.ViewColumn.One, preview: false });
      await this.settle(proposal);
      this.accepted.fire(proposal);
    }
  }

  async discard(id: unknown): Promise<void> {
    const proposal = this.find(id);
    if (proposal?.state === "open") {
      proposal.state = "discarded";
      this.panel?.dispose();
      await this.settle(proposal);
    }
  }

  async undo(id: unknown): Promise<void> {
    const proposal = this.find(id);
    if (proposal?.state === "accepted") {
      await proposal.undo();
      this.changed.fire(undefined);
      await this.open(proposal.id);
    }
  }

  provideTextDocumentContent(uri: vscode.Uri): string | undefined {
    return this.find(uri.query)?.files[Number(uri.fragment)]?.text;
  }

  dispose(): void {
    this.panel?.dispose();
    vscode.Disposable.from(...this.subscriptions).dispose();
  }

  /** A button gives an id, an editor's title its URI, the side bar the thing itself, and the palette nothing. */
  private find(given: unknown): Proposal | undefined {
    const id = given instanceof vscode.Uri ? given.query : given instanceof Proposal ? given.id : given;
    return id ? this.proposals.find((proposal) => proposal.id === id) : this.shown;
  }

  private async settle(proposal: Proposal): Promise<void> {
    const isIts = ({ input }: vscode.Tab) => {
      const uri =
        input instanceof vscode.TabInputTextDiff
          ? input.modified
          : input instanceof vscode.TabInputText
            ? input.uri
            : undefined;
      return uri?.scheme === SCHEME && uri.query === proposal.id;
    };
    await vscode.window.tabGroups.close(vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.filter(isIts)));
    this.changed.fire(undefined);
    await this.render();
  }

  private newPanel(): vscode.WebviewPanel {
    const place = { viewColumn: vscode.ViewColumn.Two, preserveFocus: true };
    const panel = vscode.window.createWebviewPanel("lanewise.evidence", "Evidence", place, {
      enableCommandUris: BUTTONS,
      localResourceRoots: [this.media],
    });
    panel.onDidDispose(() => (this.panel = undefined));
    return panel;
  }

  private async render(): Promise<void> {
    const [proposal, hasChanged] = [this.shown, await this.shown?.hasSourceChanged()];
    if (proposal && this.panel) {
      const { webview } = this.panel;
      const stylesheet = webview.asWebviewUri(vscode.Uri.joinPath(this.media, "evidence.css")).toString();
      webview.html = evidencePage(proposal, hasChanged === true, stylesheet, webview.cspSource);
    }
  }
}
