// Does the main job in real VS Code, as a user would. tests/editor/test_code_server.py starts code-server and runs this.
// Arguments: the workspace's URL, its folder, the browser, and a folder for screenshots.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium, type Page } from "playwright-core";

const [url = "", workspace = "", browserPath = "", pictures = ""] = process.argv.slice(2);

class User {
  constructor(private readonly page: Page) {}

  async pick(text: string, row = text): Promise<void> {
    await this.page.locator(".quick-input-widget input").first().fill(text);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: row }).first().click();
    await this.page.mouse.move(200, 600);
  }

  async command(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.pick(`>Lanewise: ${title}`, title);
  }

  async open(file: string, line: number): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.pick(`${file}:${String(line)}`, file);
    await this.seesTab(file);
  }

  async chooseTarget(name: string): Promise<void> {
    const item = this.page.locator('.statusbar-item[id$=".lanewise.target"]');
    await item.click();
    await this.page.getByPlaceholder("The target that kernels").waitFor();
    await this.pick(name);
    await item.getByText(name).waitFor();
  }

  async takeAction(title: string): Promise<void> {
    const action = this.page.locator(".action-widget .monaco-list-row.focused", { hasText: title });
    // A file that has only just been opened may not have reached the server yet.
    for (let tries = 8; !(await action.isVisible()); tries--) {
      await this.page.keyboard.press("Escape");
      await this.page.keyboard.press("Control+Period");
      await action.waitFor({ timeout: 5_000 }).catch((error: unknown) => {
        if (tries === 0) throw error;
      });
    }
    await this.page.keyboard.press("Enter");
  }

  async takeLens(title: string): Promise<void> {
    await this.page.locator(".codelens-decoration a", { hasText: title }).first().click();
  }

  async seesTab(file: string): Promise<void> {
    await this.page.locator(".tab.active:not(.dirty)", { hasText: file }).waitFor();
  }

  async reads(output: string): Promise<void> {
    await this.sees(".output-view .view-line", output);
  }

  async sees(selector: string, text: string | RegExp = ""): Promise<void> {
    await this.page.locator(selector, { hasText: text }).first().waitFor({ state: "attached" });
  }

  async photograph(name: string): Promise<void> {
    await this.page.screenshot({ path: join(pictures, `${name}.png`) });
  }
}

async function mainJob(user: User): Promise<void> {
  await user.sees(".explorer-item", "reduce_mixed.cu");
  await user.open("reduce_mixed.cu", 8);
  await user.chooseTarget("mi300x");
  await user.sees(".squiggly-warning");
  await user.photograph("diagnostic");
  await user.open("reduce_mixed.cu", 8);
  await user.takeAction("Port to HIP");
  await user.seesTab("reduce_mixed.hip");
  await user.reads("reduce_mixed.hip: verified in the emulator");
  await user.photograph("hip");

  await user.chooseTarget("box");
  await user.command("Run on target");
  await user.reads("] sum 247");
  await user.reads("on 127.0.0.1, and exited with status 0");

  await user.open("rmsnorm.py", 14);
  await user.takeAction("Port to Pallas");
  await user.seesTab("rmsnorm_pallas.py");
  await user.reads("rmsnorm_pallas.py: verified in the emulator");
  await user.photograph("pallas");

  await user.open("column.cu", 5);
  await user.sees(".codelens-decoration", "registers");
  await user.takeLens("Profile");
  await user.sees(".editor-instance .view-line", /32-way\sconflict/);
  await user.photograph("profile");
  await user.takeLens("registers");
  await user.sees(".editor-instance .view-line", "LDG");
  await user.photograph("assembly");
  await user.command("Clear profiles");

  await user.open("reduce_mixed.cu", 1);
  writeFileSync(join(workspace, "drive_cuda.h"), "// Nothing is declared here any more.\n");
  await user.sees(".squiggly-error");
}

async function main(): Promise<void> {
  const quiet = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath: browserPath, args: quiet });
  const page = await browser.newPage({ viewport: { width: 1400, height: 850 } });
  page.setDefaultTimeout(120_000);
  const user = new User(page);
  try {
    await page.goto(url);
    await mainJob(user);
  } finally {
    await user.photograph("last");
    await browser.close();
  }
}

void main();
