import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import type { Fingerprints, Report } from "./protocol";
import type { Server } from "./server";

/** Typing comes in bursts, and the server must hear of an edit before it is asked about it. */
const SETTLE_MILLISECONDS = 150;

/** The files that a result depends on, and those of them that have changed since. */
export class Dependencies {
  changed: string[] = [];

  constructor(public fingerprints: Fingerprints = {}) {}

  get isOutdated(): boolean {
    return this.changed.length > 0;
  }

  get news(): string {
    return `${this.changed.map((path) => basename(path)).join(", ")} ${this.changed.length > 1 ? "have" : "has"} changed`;
  }
}

/** Asks the server whether results still hold, whenever a file that one depends on is touched. */
export class DependencyWatcher implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<Dependencies>();
  readonly onDidChange = this.changed.event;
  private readonly folders = new Map<string, vscode.Disposable>();
  private readonly touched = new Set<Dependencies>();
  private readonly subscriptions: vscode.Disposable[];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly server: Server,
    private readonly onShow: () => Dependencies[],
  ) {
    const touch = (document: vscode.TextDocument) => {
      this.touch(document.uri.fsPath);
    };
    this.subscriptions = [
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        touch(document);
      }),
      vscode.workspace.onDidCloseTextDocument(touch),
      // No watch sees a change to what a link points at.
      vscode.window.onDidChangeWindowState(() => {
        this.touch();
      }),
    ];
  }

  /** Starts on new or altered fingerprints. Their files may have changed on the way here. */
  watch(dependencies: Dependencies): Dependencies {
    const present = Object.entries(dependencies.fingerprints).filter(([, fingerprint]) => fingerprint !== "absent");
    for (const folder of present.map(([path]) => dirname(path))) {
      this.folders.set(folder, this.folders.get(folder) ?? this.watchFolder(folder));
    }
    this.askSoon([dependencies]);
    return dependencies;
  }

  /** False if the server could not say. */
  async ask(dependencies: Dependencies): Promise<boolean> {
    const depends = dependencies.fingerprints;
    const report = this.server.isRunning
      ? await this.server.execute<Report & { changed: string[] }>("lanewise.changed", { depends })
      : undefined;
    if (report && depends === dependencies.fingerprints && report.changed.join() !== dependencies.changed.join()) {
      dependencies.changed = report.changed;
      this.changed.fire(dependencies);
    }
    return report !== undefined;
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.subscriptions, ...this.folders.values()).dispose();
  }

  private watchFolder(folder: string): vscode.Disposable {
    const watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(folder, "*"));
    for (const event of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete]) {
      event(({ fsPath }) => {
        this.touch(fsPath);
      });
    }
    return watcher;
  }

  private touch(path?: string): void {
    this.askSoon(this.onShow().filter(({ fingerprints }) => path === undefined || path in fingerprints));
  }

  private askSoon(some: Dependencies[]): void {
    if (some.length === 0) {
      return;
    }
    some.forEach((each) => this.touched.add(each));
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.touched.forEach((each) => void this.ask(each).catch(() => undefined));
      this.touched.clear();
    }, SETTLE_MILLISECONDS);
  }
}
