import type { ChangeReport } from '../../agents/operations/changes.ts';
import type { RunRecord } from '../../store/records.ts';
import { forCli } from '../render.ts';
import { html } from './html.ts';
import { badge, counted, withCode } from './parts.ts';
import { type FilePatch, type PatchLine, readPatch } from './patch.ts';

/** Files start open until they fill about this many lines, so that the steps stay within reach. */
const OPEN_LINES = 200;
const LINE_CHARACTERS = 120;
/** With more files, all start closed, and the further ones are behind one row. */
const LISTED_FILES = 30;
const LINES_OF_A_FILE = 3000;

export const patchLines = (lines: PatchLine[]) =>
  html`<div class="patch">${lines.map(
    ({ kind, text, number }) => html`<div class="${kind}" data-n="${number}">${text.replace(/\r$/, '')}</div>`,
  )}</div>`;

function tally(lines: PatchLine[]) {
  const [added, removed] = ['added', 'removed'].map((kind) => lines.filter((line) => line.kind === kind).length);
  if (!added && !removed) return false;
  return html`<span class="tally">${!!added && html`<span class="good">+${added}</span>`} ${
    !!removed && html`<span class="bad">−${removed}</span>`
  }</span>`;
}

function fileBody({ lines }: FilePatch, agentId: string) {
  if (lines.length === 0) return html`<p class="body quiet">No lines to show.</p>`;
  return html`${patchLines(lines.slice(0, LINES_OF_A_FILE))}${
    lines.length > LINES_OF_A_FILE &&
    html`<p class="body quiet">Cut here. <code>gsa changes diff ${agentId} --path FILE</code> prints all of it.</p>`
  }`;
}

function fileRows(files: FilePatch[], agentId: string) {
  let room = files.length > LISTED_FILES ? 0 : OPEN_LINES;
  const rows = files.map((file) => {
    const { name, traits, lines } = file;
    const height = lines.reduce((sum, { text }) => sum + Math.ceil(text.length / LINE_CHARACTERS), 0);
    const isOpen = height > 0 && height <= room && !traits.includes('deleted');
    if (isOpen) room -= height;
    return html`<details class="file" ${isOpen && 'open'}><summary><code class="subject">${name}</code>${traits.map(
      (trait) => badge('plain', trait),
    )}${tally(lines)}</summary>${fileBody(file, agentId)}</details>`;
  });
  const more = rows.splice(LISTED_FILES);
  return html`<div class="rows">${rows}${
    more.length > 0 &&
    html`<details class="more"><summary>${counted(more.length, 'more file')}</summary>${more}</details>`
  }</div>`;
}

const nameList = (title: string, names: string[]) =>
  html`<details class="aside"><summary>${title}</summary><pre>${names.join('\n')}</pre></details>`;

function withoutPatch(diff: ChangeReport, runs: RunRecord[]) {
  const names = [...new Set(runs.flatMap((run) => run.changedFiles))];
  const isPending = runs.some((run) => run.state === 'working' || run.isUnrecorded);
  const cause = isPending
    ? 'The diff appears once the run has ended and its changes are recorded.'
    : names.length > 0
      ? 'There is no diff: the changes were undone or discarded, cancel out, or are no longer stored.'
      : 'No file was changed.';
  return html`<h2>Changes</h2><p class="quiet">${diff.error ? withCode(forCli(diff.error)) : cause}</p>${
    names.length > 0 && nameList(`${counted(names.length, 'file')} touched`, names)
  }`;
}

/** The agent's changes over all its runs. */
export function changesSection(diff: ChangeReport, runs: RunRecord[]) {
  const { agent_id, files: listed = [], files_count: total = listed.length } = diff;
  if (total === 0) return withoutPatch(diff, runs);
  const files = readPatch(diff.patch ?? '');
  if (diff.truncated) files.at(-1)?.traits.push('cut');
  const isWaiting = diff.state === 'unapplied';
  const toLand = runs.at(-1)?.conflicts
    ? `They conflict with other edits. \`gsa continue ${agent_id} "Resolve the conflicts."\` has the agent merge them.`
    : `\`gsa changes apply ${agent_id}\` merges them into the workspace.`;
  const remarks = [
    diff.note,
    isWaiting ? toLand : `\`gsa changes undo ${agent_id}\` takes them back.`,
    diff.truncated &&
      `The patch is cut. \`gsa changes diff ${agent_id} --offset ${diff.next_offset}\` prints the rest.`,
  ];
  return html`<h2>Changes ${isWaiting ? badge('doubt', 'waiting') : badge('good', 'in the workspace')}
<small>${counted(total, 'file')} ${!diff.truncated && tally(files.flatMap((file) => file.lines))}</small></h2>
<p class="quiet">${withCode(remarks.filter(Boolean).join(' '))}</p>
${fileRows(files, agent_id)}
${
  (diff.truncated || listed.some((line) => /\((too large to store|\d+ MB, not shown)\)$/.test(line))) &&
  nameList(listed.length < total ? `The first ${counted(listed.length, 'file')} by name` : 'Every file by name', listed)
}`;
}
