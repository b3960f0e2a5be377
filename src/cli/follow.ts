import { createInterface } from 'node:readline';
import type { Agents } from '../agents/index.ts';
import { permissionOf } from '../run/state.ts';
import { runIdOf } from '../store/ids.ts';
import type { RunRecord } from '../store/records.ts';
import { type Cli, EXIT } from './context.ts';
import { renderMerged, renderRun } from './render.ts';
import { indent, remark, StatusLine } from './terminal.ts';

/** Whether the person at the terminal allows a call. It stops asking when their input ends or the run stops waiting. */
async function personAllows(agents: Agents, run: RunRecord): Promise<boolean> {
  const { request_id, tool, command, path, host, concern } = permissionOf(run) ?? {};
  remark(`The agent asks to make this call:\n${indent(`${tool}: ${command ?? path ?? host}`)}\n${concern}`);
  process.stderr.write('Allow it? [y/N] ');
  const terminal = createInterface({ input: process.stdin });
  const onChange = (now: RunRecord) => permissionOf(now)?.request_id !== request_id && terminal.close();
  agents.runEvents.on(runIdOf(run), onChange);
  const { value = '' } = process.stdin.readableEnded ? {} : await terminal[Symbol.asyncIterator]().next();
  agents.runEvents.off(runIdOf(run), onChange);
  terminal.close();
  return /^y(es)?$/i.test(value.trim());
}

/** On the command line the parent is the person at the terminal. Without one, the call is denied. */
async function answer(agents: Agents, run: RunRecord): Promise<void> {
  const request_id = String(permissionOf(run)?.request_id);
  const allow = process.stdin.isTTY === true && (await personAllows(agents, run));
  const reason = process.stdin.isTTY ? undefined : 'Nobody is at the terminal.';
  if (permissionOf(await agents.findRun(runIdOf(run)))?.request_id === request_id)
    agents.respond({ request_id, allow, reason });
  else remark('\nThe agent has stopped waiting for that answer.');
}

/** Waits for runs with live progress, prints their reports and sets the exit code from the first that is not completed. */
export async function follow(
  cli: Cli,
  initial: RunRecord[],
  { seconds = Infinity, until }: { seconds?: number; until?: 'any' | 'all' } = {},
) {
  const agents = cli.agents();
  const status = new StatusLine();
  const onChange = (runs: RunRecord[]) => !cli.json && status.show(agents.progressLine(runs));
  const own = initial.find((run) => run.owner === agents.owner);
  if (own && !cli.json)
    remark(`Agent ${own.agentId} is at work. After Ctrl-C, \`gsa continue ${own.agentId}\` resumes it.`);
  let runs = initial;
  for (;;) {
    runs = await agents.waitFor(runs, { seconds, until, onChange });
    status.clear();
    const asking = runs.find((run) => run.owner === agents.owner && permissionOf(run));
    if (!asking) break;
    await answer(agents, asking);
  }
  const reports = runs.map((run) => agents.reportRun(run));
  const merges = [...new Set(reports.flatMap(({ merged }) => (merged ? renderMerged(merged) : [])))];
  const unmerged = until === 'any' ? undefined : reports.find(({ merged }) => merged && merged.state !== 'completed');
  cli.output(reports.length === 1 ? (reports[0] ?? {}) : agents.reportRuns(runs), () =>
    [...reports.map(renderRun), ...merges].join('\n\n'),
  );
  const judged =
    until === 'any' && runs.some((run) => run.state !== 'working')
      ? runs.filter((run) => run.state !== 'working')
      : runs;
  const hasConflict = reports.some((report) => report.conflicts.length > 0);
  process.exitCode =
    EXIT[
      judged.find((run) => run.state !== 'completed')?.state ??
        unmerged?.merged?.state ??
        (hasConflict ? 'failed' : 'completed')
    ];
}
