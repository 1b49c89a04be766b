import * as vscode from "vscode";
import { LanguageClient, State } from "vscode-languageclient/node";
import type { AssemblyView, Listing } from "./assembly";

/** What the server's commands return. */
export interface Report {
  error?: string;
  files?: string[];
}

const DOCUMENTS = [
  ...["cuda-cpp", "hip", "cpp", "c", "python", "lanewise-assembly"].map((language) => ({ scheme: "file", language })),
  { scheme: "file", pattern: "**/lanewise.toml" },
];

/** The language server, started from the user's settings. */
export class Server implements vscode.Disposable {
  private readonly output = vscode.window.createOutputChannel("Lanewise", { log: true });
  private client: LanguageClient | undefined;
  private started = Promise.resolve();

  constructor(
    private readonly chosenTarget: () => string,
    private readonly assembly: AssemblyView,
  ) {}

  /** Restarts queue up, so that two servers never run at once. */
  restart(): Promise<void> {
    this.started = this.started.then(async () => {
      await this.stop();
      await this.start();
    });
    return this.started;
  }

  /** Undefined when the server is not running, or has already shown why the command could not run. */
  async execute<T extends Report>(command: string, argument: object): Promise<T | undefined> {
    await this.started;
    if (this.client?.state !== State.Running) {
      this.offerSettings("The Lanewise server is not running.");
      return undefined;
    }
    const report = await vscode.commands.executeCommand<T | undefined>(command, argument);
    return report?.error === undefined ? report : undefined;
  }

  async sendSettings(): Promise<void> {
    await this.started;
    await this.client?.sendNotification("workspace/didChangeConfiguration", { settings: { lanewise: this.options() } });
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.state === State.Running) {
      await client.dispose().catch(() => undefined);
    }
  }

  dispose(): void {
    this.output.dispose();
  }

  private options() {
    const python = vscode.workspace.getConfiguration("lanewise").get("python", "");
    return { trusted: vscode.workspace.isTrusted, target: this.chosenTarget(), python };
  }

  private async start(): Promise<void> {
    const command = vscode.workspace.getConfiguration("lanewise").get("serverPath", "lanewise");
    this.client = new LanguageClient(
      "lanewise",
      "Lanewise",
      { command, args: ["serve"] },
      {
        documentSelector: DOCUMENTS,
        outputChannel: this.output,
        initializationOptions: () => this.options(),
        middleware: {
          executeCommand: (name, args, next) =>
            name === "lanewise.assembly"
              ? this.showAssembly(next(name, [{ ...(args[0] as object), show: false }]))
              : this.around(name, () => next(name, args)),
        },
      },
    );
    try {
      await this.client.start();
    } catch {
      this.offerSettings(`Lanewise could not start \`${command}\`.`);
    }
  }

  /** Runs for code actions as well as for the palette. */
  private async around(command: string, call: () => vscode.ProviderResult<unknown>): Promise<unknown> {
    const showsOutput = ["lanewise.port", "lanewise.verify", "lanewise.run", "lanewise.test"].includes(command);
    if (showsOutput) {
      this.output.show(true);
    }
    const report = (await call()) as Report | undefined;
    if (command === "lanewise.port" || command === "lanewise.generateTest") {
      // A port's headers must be on disk for the user's own build to find them.
      const ported = vscode.workspace.textDocuments.filter((document) => report?.files?.includes(document.uri.fsPath));
      await Promise.all(ported.map((document) => document.save()));
    }
    return report;
  }

  /** The server can only ask for a file to be shown, and not for where. */
  private async showAssembly(answer: vscode.ProviderResult<unknown>): Promise<unknown> {
    const listing = (await answer) as Listing | undefined;
    if (listing && listing.error === undefined) {
      await this.assembly.open(listing);
    }
    return listing;
  }

  private offerSettings(problem: string): void {
    const remedy = "Install it, and put it on PATH or name it in lanewise.serverPath.";
    void vscode.window.showErrorMessage(`${problem} ${remedy}`, "Open settings").then((answer) => {
      if (answer) {
        void vscode.commands.executeCommand("workbench.action.openSettings", "lanewise.serverPath");
      }
    });
  }
}
