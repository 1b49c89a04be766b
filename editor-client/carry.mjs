// Puts what the extension carries into dist: the server as a wheel, the script that installs its tools, and the examples.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, rmSync } from "node:fs";

rmSync("dist/server", { recursive: true, force: true });
const [python, ...flags] = existsSync("../.venv") ? ["../.venv/bin/python", "--no-build-isolation"] : ["python3"];
execFileSync(python, ["-m", "pip", "wheel", "--quiet", "--no-deps", ...flags, "--wheel-dir", "dist/server", ".."], {
  stdio: "inherit",
});
cpSync("../scripts/setup-tools", "dist/server/setup-tools");
cpSync("../examples", "dist/examples", { recursive: true, filter: (path) => !path.includes("__pycache__") });
