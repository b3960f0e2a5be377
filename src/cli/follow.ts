import { createInterface } from 'node:readline';
import type { Agents } from '../agents/index.ts';
import { RESPOND_ADVICE } from '../agents/reports/run-report.ts';
import { messageOf } from '../common/errors.ts';
import { runIdOf } from '../store/ids.ts';
import type { RunRecord } from '../store/records.ts';
import { type Cli, EXIT } from './context.ts';
import { renderMerged, renderRun } from './render.ts';
import { type Request, renderRequest, renderWaiting, requestOf, respondCommands } from './request.ts';
import { remark, StatusLine } from './terminal.ts';

/** Whether the person at the terminal allows a call. It stops asking when their input ends or the run stops waiting. */
async function personAllows(agents: Agents, run: RunRecord, request: Request): Promise<boolean> {
  remark(renderRequest(request));
  process.stderr.write('Allow it? [y/N] ');
  const terminal = createInterface({ input: process.stdin });
  const onChange = (now: RunRecord) => requestOf(now)?.request_id !== request.request_id && terminal.close();
  agents.runEvents.on(runIdOf(run), onChange);
  const { value = '' } = process.stdin.readableEnded ? {} : await terminal[Symbol.asyncIterator]().next();
  agents.runEvents.off(runIdOf(run), onChange);
  terminal.close();
  return /^y(es)?$/i.test(value.trim());
}

/** On the command line the parent is the person at the terminal. Without one, the call is denied. */
async function answer(agents: Agents, run: RunRecord, request: Request): Promise<void> {
  const allow = process.stdin.isTTY === true && (await personAllows(agents, run, request));
  const reason = process.stdin.isTTY ? undefined : 'Nobody is at the terminal.';
  const { request_id } = request;
  if (requestOf(await agents.findRun(runIdOf(run)))?.request_id === request_id)
    await agents.respond({ request_id, allow, reason }).catch((error) => remark(messageOf(error)));
  else remark('\nThat request was answered elsewhere, or has timed out.');
}

/** Prints the reports and the requests that wait, and sets the exit code. */
function conclude(cli: Cli, runs: RunRecord[], until?: 'any' | 'all'): void {
  const agents = cli.agents();
  const reports = runs.map((run) => agents.reportRun(run));
  const finished = runs.filter((run) => run.state !== 'working');
  const judged = until === 'any' && finished.length > 0 ? finished : runs;
  const asking = until === 'any' ? runs : [...runs, ...agents.askingInTeams(runs)];
  const requests = [...new Map(asking.flatMap((run) => requestOf(run) ?? []).map((r) => [r.request_id, r])).values()];

  const commands = requests.flatMap(respondCommands);
  const report = reports.length === 1 ? reports[0] : agents.reportRuns(runs);
  cli.output({ ...report, respond: commands }, () => {
    const unadvised = <Report extends { next?: string }>(each: Report) =>
      each.next === RESPOND_ADVICE ? { ...each, next: undefined } : each;
    const merges = new Set(reports.flatMap(({ merged }) => (merged ? renderMerged(unadvised(merged)) : [])));
    return [...reports.map(unadvised).map(renderRun), ...merges, ...requests.map(renderWaiting)].join('\n\n');
  });

  const unmerged = until === 'any' ? undefined : reports.find(({ merged }) => merged && merged.state !== 'completed');
  const hasConflict = reports.some(({ conflicts }) => conflicts.length > 0);
  const state =
    judged.find((run) => run.state !== 'completed')?.state ??
    unmerged?.merged?.state ??
    (hasConflict ? 'failed' : 'completed');
  process.exitCode = EXIT[requests.length > 0 && judged === runs ? 'awaiting_permission' : state];
}

/**
 * Waits for runs with live progress. A request of this process's own run is put to the terminal, and any other ends
 * the wait. The exit code is that of the first run that is not completed.
 */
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
  for (let runs = initial; ; ) {
    runs = await agents.waitFor(runs, { seconds, until, onChange });
    status.clear();
    const asking = runs.find((run) => run.owner === agents.owner && requestOf(run));
    const request = asking && requestOf(asking);
    if (!request) return conclude(cli, runs, until);
    await answer(agents, asking, request);
  }
}
