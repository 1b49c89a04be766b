import { basename } from "node:path";
import * as vscode from "vscode";
import type { Proposal } from "./proposal";
import type { Outcome } from "./protocol";

export const BUTTONS = ["accept", "discard", "undo", "runAgain"].map((name) => `lanewise.editor.${name}`);

/** The page beside a proposal's diff. It runs no script: its buttons are links to `BUTTONS`. */
export function evidencePage(proposal: Proposal, stylesheet: string, origin: string): string {
  const { outcome, files, dependencies, job } = proposal;
  const button = (name: string, words: string) =>
    `<a class="button ${name}" href="command:lanewise.editor.${name}?${encodeURIComponent(JSON.stringify([proposal.id]))}">${words}</a>`;
  const decisions =
    proposal.state === "accepted"
      ? [button("undo", "Undo")]
      : [button("accept", "Accept"), button("discard", "Discard")];
  const again = dependencies.isOutdated && proposal.state !== "accepted" ? [button("runAgain", "Run again")] : [];
  const buttons = [...again, ...(files.length > 0 ? decisions : [])];
  const source = shortName(job.source);
  const origins =
    basename(source) === proposal.name ? "" : `${job.argument.candidate ? ", against" : ", from"} ${source}`;
  const changed = `${dependencies.news}. The checks below are of the earlier text.`;
  const findings = outcome.findings.map(({ path, line, message }) => `${basename(path)}:${String(line)}: ${message}`);
  const list = (title: string, items: string[]) =>
    items.length > 0 ? `<h2>${title}</h2><ul>${items.map((item) => `<li>${marked(item)}</li>`).join("")}</ul>` : "";
  return `<!doctype html>
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${origin}">
    <link rel="stylesheet" href="${stylesheet}">
    <p class="subject"><b>${marked(proposal.name)}</b>${marked(origins)}</p>
    <h1>${dependencies.isOutdated ? "Outdated" : headline(outcome)}</h1>
    ${dependencies.isOutdated ? `<p class="changed">${marked(changed)}</p>` : ""}
    <p>${buttons.join("")}</p>
    <dl class="${dependencies.isOutdated ? "outdated" : ""}">${outcome.checks.map(({ name, result, detail }) => `<dt>${name} <span class="${result}">${result}</span></dt><dd>${marked(detail)}</dd>`).join("")}</dl>
    ${list("Findings", findings)}
    ${list("Notes", outcome.notes)}
    ${list(
      proposal.state === "accepted" ? "Written" : "To be written",
      files.map(({ uri }) => shortName(uri)),
    )}`;
}

function shortName(uri: vscode.Uri): string {
  return vscode.workspace.getWorkspaceFolder(uri) ? vscode.workspace.asRelativePath(uri) : basename(uri.fsPath);
}

function headline({ status, matched, verdict, chip }: Outcome): string {
  return matched ? marked(verdict) : `<span class="${status}">${marked(verdict)}</span>, for ${marked(chip)}`;
}

/** As text, but for what is in backquotes. */
function marked(text: string): string {
  return text
    .replace(/[&<>"']/g, (sign) => `&#${String(sign.charCodeAt(0))};`)
    .replace(/`([^`]+)`/g, "<code>$1</code>");
}
