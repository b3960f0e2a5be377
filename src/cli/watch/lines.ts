import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry, Snapshot } from '../../agents/overview.ts';
import { phaseOf } from '../../agents/reports/run-report.ts';
import { planLine } from '../../relay/plan-usage.ts';
import { totalTokens } from '../../relay/usage.ts';
import { finishReasonOf, permissionOf } from '../../run/state.ts';
import { runIdOf } from '../../store/ids.ts';
import type { Cli } from '../context.ts';
import { lines } from '../render.ts';
import { renderWaiting, requestOf } from '../request.ts';
import { indent } from '../terminal.ts';
import { doingOf, isQueued, labelOf, POLL_MS, queueLine } from './status.ts';

/** Of the agents that had finished before the watch began, this many are printed. */
const EARLIER = 10;

interface Item {
  key: string;
  value: object;
  text: string;
}

function runItem(entry: Entry): Item {
  const { agent, run } = entry;
  const request = requestOf(run);
  const value = {
    type: 'run',
    run_id: runIdOf(run),
    name: labelOf(entry),
    workspace: agent.workspace,
    state: run.state,
    phase: phaseOf(run),
    finish_reason: finishReasonOf(run),
    steps: run.usage.steps,
    tokens: totalTokens(run.usage),
    doing: doingOf(run),
    permission: permissionOf(run),
  };
  const { run_id, phase, state, steps, tokens, name, doing } = value;
  const line = `${run_id}  ${phase ?? state}  step ${steps}  ${tokens} tokens  [${name}]  ${doing}`.trimEnd();
  return { key: run_id, value, text: lines(line, request && indent(renderWaiting(request))) };
}

function providerItems(snapshot: Snapshot): Item[] {
  const { entries, queues, plan, spent } = snapshot;
  const queue = { type: 'queue', queued_runs: entries.filter(isQueued).length, providers: queues };
  const quota = [planLine(plan), ...spent].filter(Boolean).join('; ') || 'not known';
  return [
    { key: 'queue', value: queue, text: `queue: ${queueLine(snapshot)}` },
    { key: 'quota', value: { type: 'quota', plan, spent }, text: `quota: ${quota}` },
  ];
}

/** Prints how things stand, and then each change. */
export async function printChanges(cli: Cli, once: boolean): Promise<void> {
  const overview = cli.agents().overview();
  const seen = new WeakSet<Entry>();
  const printed = new Map<string, string>();
  for (let isFirst = true; isFirst || !once; isFirst = false) {
    if (!isFirst) await sleep(POLL_MS);
    const snapshot = await overview.read();
    const fresh = snapshot.entries.filter((entry) => !seen.has(entry));
    for (const entry of fresh) seen.add(entry);
    const finished = fresh.filter(({ run }) => run.state !== 'working');
    const passedOver = new Set(isFirst ? finished.slice(EARLIER).map(({ run }) => runIdOf(run)) : []);
    const runs = [...finished.reverse(), ...fresh.filter(({ run }) => run.state === 'working')];
    for (const { key, value, text } of [...runs.map(runItem), ...providerItems(snapshot)]) {
      const json = JSON.stringify(value);
      if (printed.get(key) !== json && !passedOver.has(key)) cli.output(value, () => text);
      printed.set(key, json);
    }
  }
}
