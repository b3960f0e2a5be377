// What `watch` says about an agent and about the providers, on a screen or in lines.
import type { Entry, Snapshot } from '../../agents/overview.ts';
import { oneLine } from '../../common/text.ts';
import { errorOf } from '../../run/state.ts';
import type { RunRecord } from '../../store/records.ts';
import { forCli } from '../render.ts';
import { requestOf, subjectOf } from '../request.ts';

export const POLL_MS = 400;

export const labelOf = ({ agent }: Entry): string => agent.name ?? agent.title;

export const countOf = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** What the run is doing, or what it came to. */
export function doingOf(run: RunRecord): string {
  const request = requestOf(run);
  if (request) return oneLine(`${request.tool}: ${subjectOf(request)}`, 300);
  if (run.state === 'working') {
    if (run.phase === 'queued') return 'waiting for a slot';
    if (run.phase === 'verifying') return oneLine(run.command, 300);
    return run.activity || (run.usage.steps > 0 ? 'thinking' : 'starting');
  }
  const { verification, changedCount, conflicts } = run;
  // A run without a step only verified, as a merge does, and the work that it judged may well have landed.
  const outcome = [
    changedCount > 0 ? `${countOf(changedCount, 'file')} changed` : run.usage.steps > 0 && 'no changes',
    conflicts?.length && countOf(conflicts.length, 'conflict'),
    verification && `check ${verification.passed ? 'passed' : 'failed'}`,
  ];
  return oneLine(forCli(errorOf(run) ?? outcome.filter(Boolean).join(', ')), 300);
}

export const isQueued = ({ run }: Entry): boolean => run.state === 'working' && run.phase === 'queued';

export function queueLine({ entries, queues }: Snapshot): string {
  const queued = entries.filter(isQueued).length;
  const parts = [
    ...(queued > 0 ? [`${countOf(queued, 'run')} waiting for a slot`] : []),
    ...queues.map(
      ({ provider, in_flight, waiting }) =>
        `${provider}: ${countOf(in_flight, 'request')} in flight${waiting > 0 ? `, ${waiting} waiting` : ''}`,
    ),
  ];
  return parts.join('; ') || 'empty';
}
