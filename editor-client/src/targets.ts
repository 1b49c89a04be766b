import * as vscode from "vscode";
import type { Targets } from "./protocol";
import type { Server } from "./server";

const MEMORY_KEY = "target";

/** The chosen target, in the status bar. It is remembered for the workspace without writing a file into it. */
export class TargetChoice implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("lanewise.target", vscode.StatusBarAlignment.Right, 100);

  constructor(private readonly memory: vscode.Memento) {
    this.item.name = "Lanewise target";
    this.item.tooltip = "Lanewise: choose the target that kernels are checked for and run on";
    this.item.command = "lanewise.editor.chooseTarget";
  }

  /** Empty when the defaults apply. */
  get name(): string {
    return this.memory.get(MEMORY_KEY) ?? vscode.workspace.getConfiguration("lanewise").get("target", "");
  }

  /** With no name, the user is asked. */
  async choose(server: Server, name?: string): Promise<void> {
    const chosen = name ?? (await this.ask(server));
    if (chosen !== undefined) {
      await this.remember(chosen);
      await server.sendSettings();
    }
  }

  private async ask(server: Server): Promise<string | undefined> {
    const uri = vscode.window.activeTextEditor?.document.uri.toString();
    const known = await server.execute<Targets>("lanewise.targets", { uri });
    if (!known) {
      return undefined;
    }
    const choice = await vscode.window.showQuickPick(
      [
        { label: "Defaults", description: Object.values(known.defaults).join(", "), name: "" },
        ...known.targets.map(({ name, chip, arch, host }) => ({
          label: name,
          description: host ? `${chip} on ${host}` : arch,
          name,
        })),
        ...known.ssh_hosts
          .filter((host) => !known.targets.some((target) => target.host === host))
          .map((host) => ({
            label: `$(add) ${host}`,
            description: "Add this SSH host",
            name: host.replace(/.*@/, ""),
            host,
          })),
      ],
      { placeHolder: "The target that kernels are checked for and run on" },
    );
    const isKnown =
      choice && (!("host" in choice) || (await server.execute("lanewise.addTarget", { uri, host: choice.host })));
    return isKnown ? choice.name : undefined;
  }

  /** With no name, the setting decides again. */
  async remember(name: string | undefined): Promise<void> {
    await this.memory.update(MEMORY_KEY, name);
    this.show();
  }

  dispose(): void {
    this.item.dispose();
  }

  /** It stays hidden until there is kernel work. */
  show(): void {
    this.item.text = `$(chip) ${this.name || "default targets"}`;
    this.item.show();
  }
}
