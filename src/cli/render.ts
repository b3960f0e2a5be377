import type { EventReport } from '../agents/reports/events.ts';
import type { RunReport } from '../agents/reports/run-report.ts';
import type { MergedReport } from '../agents/team/report.ts';
import type { Usage } from '../relay/usage.ts';
import { indent } from './terminal.ts';

export const lines = (...parts: (string | false | undefined | 0)[]): string => parts.filter(Boolean).join('\n');

export const dollars = (cost: number | undefined): string => (cost === undefined ? '' : `$${cost.toFixed(4)}`);

/** A span of time in its two largest units, as `4m05s`. */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const two = (count: number) => String(count).padStart(2, '0');
  if (minutes < 1) return `${seconds}s`;
  if (hours < 1) return `${minutes}m${two(seconds % 60)}s`;
  return hours < 24 ? `${hours}h${two(minutes % 60)}m` : `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
}

/** Messages name the MCP tools. People have a command for each. */
export const forCli = (text: string): string =>
  text
    .replaceAll('glm_transcript with raw: true', '`gsa transcript --raw`')
    .replaceAll('edits_checks: true', '--edits-checks')
    .replace('Pass a command such as `npm test`.', 'Pass one such as --verify "npm test".')
    .replace(
      /glm_(list|continue|changes|cancel|await|delegate|respond)\b/g,
      (_, tool: string) => `\`gsa ${{ await: 'wait', delegate: 'run' }[tool] ?? tool}\``,
    );

export function usageLine({ steps, input, output, cache_read, cache_write, cost_usd }: Usage): string {
  const cached = cache_read + cache_write;
  const tokens = `${input} in, ${output} out${cached ? `, ${cached} cached` : ''}`;
  return [`${steps} ${steps === 1 ? 'step' : 'steps'}`, tokens, dollars(cost_usd)].filter(Boolean).join(', ');
}

export function renderRun(run: RunReport): string {
  const { verification, changed_files, changed_files_count } = run;
  const cause = run.finish_reason ?? run.phase;
  const listed = changed_files_count ? [...changed_files, `(${changed_files_count} in all)`] : changed_files;
  return lines(
    `${run.run_id}: ${run.state}${cause ? ` (${cause})` : ''} after ${run.elapsed_seconds} s`,
    run.error && forCli(run.error),
    run.result && `\n${indent(run.result)}\n`,
    run.workspace && `workspace: ${run.workspace}`,
    listed.length > 0 && `changed: ${listed.join(', ')}`,
    run.conflicts.length > 0 && `conflicts: ${run.conflicts.join(', ')}`,
    run.checks_changed.length > 0 && `checks changed: ${run.checks_changed.join(', ')}`,
    verification &&
      `verification: ${verification.command} (${verification.passed ? 'passed' : `exit ${verification.exit_code}`}${verification.before ? `, ${verification.before} before` : ''})`,
    verification?.tests &&
      `tests: ${Object.entries(verification.tests)
        .map(([name, count]) => `${count} ${name}`)
        .join(', ')}`,
    run.repairs && `repairs: ${run.repairs}`,
    verification?.output_tail && indent(verification.output_tail),
    run.denied && `denied calls: ${run.denied}`,
    run.blocked.length > 0 && `blocked: ${run.blocked.join(', ')}`,
    run.usage && `usage: ${usageLine(run.usage)}${run.model ? `, ${run.model}` : ''}`,
    ...run.notes.map((note) => `note: ${forCli(note)}`),
    run.next && `next: ${forCli(run.next)}`,
  );
}

export const renderMerged = (merged: MergedReport): string =>
  lines(
    `merged: ${merged.state}`,
    merged.error && forCli(merged.error),
    merged.changed_files.length > 0 && `changed: ${merged.changed_files.join(', ')}`,
    merged.verification?.output_tail && indent(merged.verification.output_tail),
    ...merged.left_out.map((task) => `left out: ${task}`),
    ...merged.notes.map((note) => `note: ${forCli(note)}`),
    merged.next && `next: ${forCli(merged.next)}`,
  );

/** An event as a heading and the text that goes under it. */
export function eventParts(event: EventReport): [heading: string, body?: string] {
  switch (event.type) {
    case 'prompt':
      return [`prompt from the ${event.from}`, event.text];
    case 'message':
      return ['message', event.text];
    case 'call':
      return [
        `call ${event.tool}`,
        Object.entries(event.input)
          .map(([name, value]) => (name === 'command' ? value : `${name}: ${value}`))
          .join('\n'),
      ];
    case 'verdict':
      return [`${event.decision} by ${event.by}`, event.reason];
    case 'result':
      return [event.failed ? 'error' : 'result', event.text];
    case 'verification':
      return [
        `verification${event.with_original_checks ? ' with the original checks' : event.before_the_work ? ' before the work' : ''}: exit ${event.exit_code}`,
        lines(event.command, event.text),
      ];
    case 'end':
      return [event.state, event.text];
  }
}

export function renderEvent(event: EventReport): string {
  const [heading, body] = eventParts(event);
  return lines(heading, body && indent(body));
}
