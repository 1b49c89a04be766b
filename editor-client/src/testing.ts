import { basename } from "node:path";
import * as vscode from "vscode";
import { Dependencies, type DependencyWatcher } from "./dependencies";
import type { Argument, Finding, Outcome, Report } from "./protocol";
import type { Server } from "./server";

interface Kernels extends Report {
  kernels: { name: string; line: number }[];
}

/** The Testing view: each kernel of a file that was opened, and each check of a port against its original. */
export class KernelTests implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("lanewise", "Kernel checks");
  private readonly pairs = new Map<string, Argument>();
  /** For each item at the top that has a result, what that depends on, and how to show it while it holds. */
  private readonly results = new Map<string, { dependencies: Dependencies; show: (run: vscode.TestRun) => void }>();

  constructor(
    private readonly server: Server,
    private readonly watcher: DependencyWatcher,
  ) {
    watcher.onDidChange((dependencies) => {
      for (const [, item] of this.controller.items) {
        if (this.results.get(item.id)?.dependencies === dependencies) {
          this.showAlone(item);
        }
      }
    });
    this.controller.createRunProfile(
      "Check",
      vscode.TestRunProfileKind.Run,
      (request, token) => this.run(request, token),
      true,
    );
  }

  get dependencies(): Dependencies[] {
    return [...this.results.values()].map(({ dependencies }) => dependencies);
  }

  async discover({ uri }: vscode.TextDocument): Promise<void> {
    const kernels = (await this.server.execute<Kernels>("lanewise.kernels", { uri: uri.toString() }))?.kernels ?? [];
    if (kernels.length === 0) {
      this.controller.items.delete(uri.toString());
      return;
    }
    const children = kernels.map(({ name, line }, n) => {
      const item = this.controller.createTestItem(`${String(n)} ${name}`, name, uri);
      item.range = new vscode.Range(line - 1, 0, line - 1, 0);
      return item;
    });
    this.top(uri.toString(), basename(uri.fsPath), uri).children.replace(children);
  }

  /** Shows a verdict that was just reached, and keeps the pair so that it can be checked again. */
  record(
    original: vscode.Uri,
    candidate: vscode.Uri,
    outcome: Outcome,
    dependencies: Dependencies,
    options: Argument,
  ): void {
    const label = `${basename(candidate.fsPath)} against ${basename(original.fsPath)}`;
    const item = this.top(pairId(original, candidate), label, candidate);
    this.pairs.set(item.id, { ...options, uri: original.toString(), candidate: candidate.toString() });
    this.results.set(item.id, {
      dependencies,
      show: (run) => {
        this.showChecks(run, item, outcome);
      },
    });
    this.showAlone(item);
  }

  forget(original: vscode.Uri, candidate: vscode.Uri): void {
    for (const kept of [this.controller.items, this.pairs, this.results]) {
      kept.delete(pairId(original, candidate));
    }
  }

  dispose(): void {
    this.controller.dispose();
  }

  private top(id: string, label: string, uri: vscode.Uri): vscode.TestItem {
    const item = this.controller.items.get(id) ?? this.controller.createTestItem(id, label, uri);
    this.controller.items.add(item);
    return item;
  }

  private async run(request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> {
    const run = this.newRun(request);
    const wanted = request.include ?? [...this.controller.items].map(([, item]) => item);
    for (const item of new Set(
      wanted.filter((each) => !request.exclude?.includes(each)).map((each) => each.parent ?? each),
    )) {
      if (token.isCancellationRequested) {
        break;
      }
      item.children.forEach((child) => {
        run.started(child);
      });
      const pair = this.pairs.get(item.id);
      const report = await (pair
        ? this.server.execute<Outcome>("lanewise.verify", { ...pair, quiet: true }, token)
        : this.server.execute<Outcome>("lanewise.check", { uri: item.id }, token));
      const show = (shown: vscode.TestRun) => {
        if (!report) {
          withhold(shown, item, "did not run to its end");
        } else if (pair) {
          this.showChecks(shown, item, report);
        } else {
          showKernels(shown, item, report.findings);
        }
      };
      this.results.set(item.id, { dependencies: this.watcher.watch(new Dependencies(report?.depends)), show });
      show(run);
    }
    run.end();
  }

  /** No result outlasts the window, since nothing would then notice that it is outdated. */
  private newRun(request: vscode.TestRunRequest): vscode.TestRun {
    return this.controller.createTestRun(request, undefined, false);
  }

  private showAlone(item: vscode.TestItem): void {
    const [result, run] = [this.results.get(item.id), this.newRun(new vscode.TestRunRequest([item]))];
    if (result?.dependencies.isOutdated) {
      withhold(run, item, `outdated: ${result.dependencies.news}`);
    } else {
      result?.show(run);
    }
    run.end();
  }

  /** The view calls a pair passed if any check is and none failed. So a check is shown so only in a verified pair. */
  private showChecks(run: vscode.TestRun, parent: vscode.TestItem, { checks, status, verdict }: Outcome): void {
    parent.description = verdict;
    parent.children.replace([]);
    for (const { name, result, detail } of checks) {
      const item = this.controller.createTestItem(name, name, parent.uri);
      item.description = `${result}: ${detail}`;
      parent.children.add(item);
      if (result === "failed") {
        run.failed(item, new vscode.TestMessage(detail));
      } else {
        run[status === "unverified" ? "skipped" : result](item);
      }
    }
  }
}

function pairId(original: vscode.Uri, candidate: vscode.Uri): string {
  return `${candidate.toString()} ${original.toString()}`;
}

function withhold(run: vscode.TestRun, parent: vscode.TestItem, why: string): void {
  parent.description = why;
  run.skipped(parent);
  parent.children.forEach((child) => {
    run.skipped(child);
  });
}

/** A kernel passes only if the whole file compiled. It answers for the errors from its line to the next kernel's. */
function showKernels(run: vscode.TestRun, file: vscode.TestItem, findings: Finding[]): void {
  file.description = "";
  const kernels = [...file.children].map(([, item]) => item);
  const errors = findings.filter(({ severity }) => severity === "error");
  const owner = ({ path, line }: Finding) =>
    kernels.filter(({ range }) => path === file.uri?.fsPath && range && range.start.line < line).at(-1) ?? kernels[0];
  for (const kernel of kernels) {
    const own = errors.filter((error) => owner(error) === kernel);
    if (own.length > 0) {
      run.failed(kernel, own.map(messageOf));
    } else if (
      errors.length > 0 ||
      findings.some(({ code }) => ["check-skipped", "kernel-unknown", "no-inputs"].includes(code))
    ) {
      run.skipped(kernel);
    } else {
      run.passed(kernel);
    }
  }
}

function messageOf({ path, line, message }: Finding): vscode.TestMessage {
  const location = new vscode.Location(vscode.Uri.file(path), new vscode.Position(line - 1, 0));
  return Object.assign(new vscode.TestMessage(message), { location });
}
