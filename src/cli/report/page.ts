import type { ChangeReport } from '../../agents/operations/changes.ts';
import { eventReport } from '../../agents/reports/events.ts';
import { sumUsage } from '../../relay/usage.ts';
import { errorOf, finishReasonOf } from '../../run/state.ts';
import { runIdOf } from '../../store/ids.ts';
import type { AgentRecord, RunRecord, TranscriptEvent } from '../../store/records.ts';
import { eventParts, forCli, usageLine } from '../render.ts';
import { html } from './html.ts';
import { STYLE } from './style.ts';

const SHOWN_CHARACTERS = 10_000;
/** A longer text starts folded. */
const OPEN_CHARACTERS = 600;

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

const facts = (entries: Record<string, string | undefined>) =>
  html`<dl>${Object.entries(entries).map(([name, value]) => value && html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

function timelineItem(event: TranscriptEvent, start: number) {
  const [heading, body] = eventParts(eventReport(event, SHOWN_CHARACTERS));
  const title = html`<b class="${event.type === 'verdict' ? event.decision : event.type === 'end' && event.state}">${heading}</b>`;
  const open = body && body.length <= OPEN_CHARACTERS && 'open';
  return html`<li><time>${seconds(event.at - start)}</time>${
    body ? html`<details ${open}><summary>${title}</summary><pre>${body}</pre></details>` : title
  }</li>`;
}

function runSection({ run, events }: { run: RunRecord; events: TranscriptEvent[] }) {
  const { verification } = run;
  const outcome = verification && (verification.passed ? 'passed' : `exit ${verification.exitCode}`);
  return html`<h2>Run ${runIdOf(run)}: <span class="${run.state}">${run.state}</span></h2>
${facts({
  Stopped: errorOf(run) && forCli(`${finishReasonOf(run) ?? 'unverified'}: ${errorOf(run)}`),
  Result: run.result,
  Verification: `${run.command} (${outcome ?? 'not run'})`,
  Changed: run.changedFiles.join(', '),
  'Checks changed': run.checksChanged.join(', '),
  Tokens: usageLine(run.usage),
  Model: Object.keys(run.usageByModel).join(', '),
  Time: seconds(run.activeAt - run.createdAt),
  Notes: run.notes.join('\n'),
})}
<h3>Timeline</h3><ol>${events.map((event) => timelineItem(event, run.createdAt))}</ol>`;
}

function diffSection(diff: ChangeReport) {
  const kinds: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'hunk' };
  const line = (text: string) => html`<span class="${kinds[text.charAt(0)]}">${text}\n</span>`;
  return html`<h2>Changes: ${diff.state.replace('_', ' ')}</h2>
${facts({ Files: diff.files?.join('\n'), Note: diff.truncated ? 'The patch is cut.' : diff.note })}
${diff.patch && html`<pre>${diff.patch.trimEnd().split(/\r?\n/).map(line)}</pre>`}`;
}

/** One page with no script and nothing to fetch. Its policy forbids both, in case any text ever escaped. */
export function reportPage(agent: AgentRecord, runs: Parameters<typeof runSection>[0][], diff?: ChangeReport): string {
  const title = agent.name ?? agent.title;
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
${STYLE}
<h1>${title}</h1>
${facts({
  Agent: `${agent.id} (${agent.profile}, ${agent.provider})`,
  Workspace: agent.workspace,
  Started: new Date(agent.createdAt).toLocaleString(),
  Tokens: usageLine(sumUsage(runs.map(({ run }) => run.usage))),
})}
${runs.map(runSection)}
${diff && diffSection(diff)}
</html>
`.source;
}
