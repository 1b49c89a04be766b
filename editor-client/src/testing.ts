import { basename } from "node:path";
import * as vscode from "vscode";
import type { Check, Finding, Outcome, Report } from "./protocol";
import type { Server } from "./server";

interface Kernels extends Report {
  kernels: { name: string; line: number }[];
}

/** The Testing view: each kernel of a file that was opened, and each check of a port against its original. */
export class KernelTests implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController("lanewise", "Kernel checks");
  private readonly pairs = new Map<string, { uri: string; candidate: string; entry: unknown; target: unknown }>();

  constructor(private readonly server: Server) {
    this.controller.createRunProfile(
      "Check",
      vscode.TestRunProfileKind.Run,
      (request, token) => this.run(request, token),
      true,
    );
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
  record(original: vscode.Uri, candidate: vscode.Uri, outcome: Outcome, entry: unknown, target: unknown): void {
    const id = `${candidate.toString()} ${original.toString()}`;
    const item = this.top(id, `${basename(candidate.fsPath)} against ${basename(original.fsPath)}`, candidate);
    this.pairs.set(id, { uri: original.toString(), candidate: candidate.toString(), entry, target });
    const run = this.controller.createTestRun(new vscode.TestRunRequest([item]));
    this.showChecks(run, item, outcome.checks);
    run.end();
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
    const run = this.controller.createTestRun(request);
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
      if (!report) {
        run.errored(item, new vscode.TestMessage("It could not run."));
      } else if (pair) {
        this.showChecks(run, item, report.checks);
      } else {
        showKernels(run, item, report.findings);
      }
    }
    run.end();
  }

  private showChecks(run: vscode.TestRun, parent: vscode.TestItem, checks: Check[]): void {
    parent.children.replace([]);
    for (const { name, result, detail } of checks) {
      const item = this.controller.createTestItem(name, name, parent.uri);
      item.description = detail;
      parent.children.add(item);
      if (result === "failed") {
        run.failed(item, new vscode.TestMessage(detail));
      } else {
        run[result](item);
      }
    }
  }
}

/** A kernel passes only if the whole file compiled. It answers for the errors from its line to the next kernel's. */
function showKernels(run: vscode.TestRun, file: vscode.TestItem, findings: Finding[]): void {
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
