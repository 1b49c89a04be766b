import { spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import * as vscode from "vscode";

const PYTHONS = ["python3", "python3.13", "python3.12", "python3.11"];
const IS_NEW_ENOUGH = "import sys, venv; sys.exit(sys.version_info < (3, 11))";

/** Finds the `lanewise` command, or installs the wheel that the extension carries in an environment of its own. */
export class Installation {
  private readonly environment: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly output: vscode.OutputChannel,
  ) {
    this.environment = join(context.globalStorageUri.fsPath, "environment");
  }

  /** The setting, or else `PATH`, or else our own copy unless an earlier extension made it. */
  find(): string | undefined {
    const named = vscode.workspace.getConfiguration("lanewise").get<string>("serverPath", "") || "lanewise";
    if (named !== "lanewise") {
      return named;
    }
    // A relative folder on PATH would let a workspace supply the server.
    const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => folder.startsWith("/"));
    const isCurrent = existsSync(this.stamp) && readFileSync(this.stamp, "utf8") === this.release;
    return [...folders, ...(isCurrent ? [join(this.environment, "bin")] : [])]
      .map((folder) => join(folder, named))
      .find(existsSync);
  }

  /** False, with the cause shown, if it did not finish. */
  async install(): Promise<boolean> {
    const options = { location: vscode.ProgressLocation.Notification, title: "Setting up Lanewise", cancellable: true };
    this.output.show(true);
    return vscode.window.withProgress(options, async (progress, token) => {
      try {
        await vscode.workspace.fs.createDirectory(this.context.globalStorageUri);
        await this.run(await this.python(token), ["-I", "-m", "venv", "--clear", this.environment], token);
        progress.report({ message: "installing the server and the compilers" });
        const pip = join(this.environment, "bin", "pip");
        await this.run(pip, ["install", `${this.wheel}[cuda]`], token);
        progress.report({ message: "installing the TPU compiler" });
        await this.run(pip, ["install", `${this.wheel}[tpu]`], token).catch(() => {
          this.output.appendLine(
            "Going on without libtpu. Ports for a TPU are lowered and compared, but not compiled.",
          );
        });
        writeFileSync(this.stamp, this.release);
        return true;
      } catch (error) {
        if (!token.isCancellationRequested) {
          void vscode.window.showErrorMessage(`Lanewise was not set up. ${(error as Error).message}`);
        }
        return false;
      }
    });
  }

  /** AMD's compiler is no Python package. The script may need root, so it is put where the user can see it run. */
  installHip(): void {
    const own = join(this.environment, "bin", "python");
    const script = this.context.asAbsolutePath("dist/server/setup-tools");
    const shellArgs = [
      "-c",
      '"$0" "$1"; printf "Press Enter to close."; read -r _',
      existsSync(own) ? own : "python3",
      script,
    ];
    vscode.window.createTerminal({ name: "Lanewise set-up", shellPath: "/bin/sh", shellArgs }).show();
  }

  private get wheel(): string {
    const folder = this.context.asAbsolutePath("dist/server");
    return join(folder, readdirSync(folder).find((name) => name.endsWith(".whl")) ?? "");
  }

  private get release(): string {
    return `${this.wheel} ${String(statSync(this.wheel).size)}`;
  }

  private get stamp(): string {
    return join(this.environment, "installed");
  }

  private async python(token: vscode.CancellationToken): Promise<string> {
    for (const name of PYTHONS) {
      if (
        await this.run(name, ["-I", "-c", IS_NEW_ENOUGH], token).then(
          () => true,
          () => false,
        )
      ) {
        return name;
      }
    }
    throw new Error("It needs Python 3.11 or later on PATH.");
  }

  private run(program: string, args: string[], token: vscode.CancellationToken): Promise<void> {
    return new Promise((resolve, reject) => {
      const child = spawn(program, args, {
        cwd: this.context.globalStorageUri.fsPath,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const cancelling = token.onCancellationRequested(() => child.kill());
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (data: Buffer) => {
          this.output.append(data.toString());
        });
      }
      child.on("error", reject).on("close", (status) => {
        cancelling.dispose();
        if (status === 0) {
          resolve();
        } else {
          reject(new Error(`${program} failed. The Lanewise output says why.`));
        }
      });
    });
  }
}
