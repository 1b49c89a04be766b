import * as vscode from "vscode";
import { row } from "./rows";
import type { Inventory, Target, Targets } from "./protocol";
import type { Server } from "./server";
import type { TargetChoice } from "./targets";

/** The targets in the side bar. Another machine is contacted only when the user asks for its state. */
export class TargetTree implements vscode.TreeDataProvider<Target> {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly states = new Map<string, Inventory | "asking">();

  constructor(
    private readonly server: Server,
    private readonly choice: TargetChoice,
  ) {}

  refresh(): void {
    this.changed.fire(undefined);
  }

  async examine(target: Target): Promise<void> {
    this.states.set(target.name, "asking");
    this.refresh();
    const state = await this.server.execute<Inventory>("lanewise.doctor", { target: target.name });
    this.states.set(target.name, state ?? { devices: [], tools: [], problem: "It was not asked." });
    this.refresh();
  }

  async getChildren(): Promise<Target[]> {
    const known = this.server.isRunning ? await this.server.execute<Targets>("lanewise.targets", {}) : undefined;
    const targets = known?.targets ?? [];
    const [first] = targets;
    if (first && isReadyMade(first) && vscode.workspace.isTrusted && !this.states.has(first.name)) {
      void this.examine(first);
    }
    // The ready-made targets are all this machine, so one answer serves them.
    const here = first && isReadyMade(first) ? this.states.get(first.name) : undefined;
    for (const target of here ? targets.filter(isReadyMade) : []) {
      this.states.set(target.name, here ?? "asking");
    }
    return [...targets.filter((target) => !isReadyMade(target)), ...targets.filter(isReadyMade)];
  }

  getTreeItem(target: Target): vscode.TreeItem {
    const state = this.states.get(target.name);
    const where = target.host ? `${target.chip} on ${target.host}` : target.arch;
    const isChosen = target.name === this.choice.name;
    const hasProblem = typeof state === "object" && state.problem !== null;
    return row(
      target.name,
      state === "asking"
        ? "loading~spin"
        : hasProblem
          ? "warning"
          : isChosen
            ? "check"
            : target.host
              ? "remote"
              : "chip",
      {
        description: `${stateWords(target, state)} · ${where}`,
        tooltip: typeof state === "object" ? (state.problem ?? toolLines(state)) : undefined,
        command: { command: "lanewise.editor.chooseTarget", title: "Choose", arguments: [target.name] },
      },
    );
  }
}

function isReadyMade(target: Target): boolean {
  return target.name === target.chip && target.transport === "local";
}

function stateWords(target: Target, state: Inventory | "asking" | undefined): string {
  if (typeof state !== "object") {
    return state ?? "not asked";
  }
  return state.problem
    ? "not ready"
    : state.devices.some(({ arch }) => arch === target.arch)
      ? "on the device"
      : "emulated";
}

function toolLines({ tools }: Inventory): string {
  return tools.map(({ name, found, remedy }) => `${name}: ${found?.version ?? `missing. ${remedy}`}`).join("\n");
}
