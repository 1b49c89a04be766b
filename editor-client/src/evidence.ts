import { basename } from "node:path";
import type { Proposal } from "./proposal";
import type { Outcome } from "./protocol";

export const BUTTONS = ["accept", "discard", "undo"].map((name) => `lanewise.editor.${name}`);

/** The page beside a proposal's diff. It runs no script: its buttons are links to `BUTTONS`. */
export function evidencePage(
  proposal: Proposal,
  hasSourceChanged: boolean,
  stylesheet: string,
  origin: string,
): string {
  const { outcome, files } = proposal;
  const button = (name: string, words: string) =>
    `<a class="button ${name}" href="command:lanewise.editor.${name}?${encodeURIComponent(JSON.stringify([proposal.id]))}">${words}</a>`;
  const buttons =
    proposal.state === "accepted" ? button("undo", "Undo") : button("accept", "Accept") + button("discard", "Discard");
  const changed = `${basename(proposal.job.source.fsPath)} has changed. This result, and its evidence, are of the earlier text.`;
  const findings = outcome.findings.map(({ path, line, message }) => `${basename(path)}:${String(line)}: ${message}`);
  const list = (title: string, items: string[]) =>
    items.length > 0 ? `<h2>${title}</h2><ul>${items.map((item) => `<li>${marked(item)}</li>`).join("")}</ul>` : "";
  return `<!doctype html>
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${origin}">
    <link rel="stylesheet" href="${stylesheet}">
    <h1>${headline(outcome)}</h1>
    ${hasSourceChanged ? `<p class="changed">${marked(changed)}</p>` : ""}
    <p>${files.length > 0 ? buttons : ""}</p>
    <dl>${outcome.checks.map(({ name, result, detail }) => `<dt>${name} <span class="${result}">${result}</span></dt><dd>${marked(detail)}</dd>`).join("")}</dl>
    ${list("Findings", findings)}
    ${list("Notes", outcome.notes)}
    ${list(
      proposal.state === "accepted" ? "Written" : "To be written",
      files.map(({ uri }) => basename(uri.fsPath)),
    )}`;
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
