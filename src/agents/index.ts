import { logFailure } from '../common/debug.ts';
import type { Settings } from '../settings/settings.ts';
import { cancel, cancelUnfinished } from './operations/cancel.ts';
import { changes } from './operations/changes.ts';
import { delegate, delegateParallel } from './operations/delegate.ts';
import { followUp } from './operations/follow-up.ts';
import { clearHandoff, readHandoff, writeHandoff } from './operations/handoff.ts';
import { list, prepareList } from './operations/list.ts';
import { prune, tidyUp } from './operations/prune.ts';
import { reportRun, reportRuns } from './operations/report.ts';
import { respond } from './operations/respond.ts';
import { transcript } from './operations/transcript.ts';
import { usage } from './operations/usage.ts';
import { findRun, waitForEnd } from './operations/wait.ts';
import { Overview } from './overview.ts';
import { assemble, type Options } from './parts.ts';
import { progressLine } from './reports/progress.ts';
import { askingInTeams, waitForMerged } from './team/wait.ts';

export type Agents = ReturnType<typeof openAgents>;

/** The operations that the MCP tools and the CLI share, on one session root. */
export function openAgents(settings: Settings, options: Options) {
  const parts = assemble(settings, options);
  const { store, machine, runner, recovery, children, spare } = parts;
  const bound =
    <Args extends unknown[], Result>(operation: (uses: typeof parts, ...args: Args) => Result) =>
    (...args: Args) =>
      operation(parts, ...args);
  let preparing: Promise<void> | undefined;
  return {
    delegate: bound(delegate),
    delegateParallel: bound(delegateParallel),
    followUp: bound(followUp),
    respond: bound(respond),
    cancel: bound(cancel),
    cancelUnfinished: bound(cancelUnfinished),
    findRun: bound(findRun),
    waitFor: bound(waitForMerged),
    waitForEnd: bound(waitForEnd),
    askingInTeams: bound(askingInTeams),
    overview: () => new Overview(parts),
    reportRun: bound(reportRun),
    reportRuns: bound(reportRuns),
    transcript: bound(transcript),
    changes: bound(changes),
    list: bound(list),
    usage: bound(usage),
    readHandoff: bound(readHandoff),
    writeHandoff: bound(writeHandoff),
    clearHandoff: bound(clearHandoff),
    prune: bound(prune),
    tidyUp(): Promise<unknown> {
      preparing = prepareList(parts).catch(logFailure('preparing the list'));
      return tidyUp(parts);
    },
    progressLine: bound(progressLine),
    reap: (owner: string) => recovery.reap(owner),
    /** For reading. */
    store,
    machine,
    /** This process, as the records of the runs that it drives name it. */
    owner: parts.claims.self,
    runEvents: runner.events,
    /** Records the runs in flight as interrupted, and ends every process. */
    async close(): Promise<void> {
      await Promise.all([runner.close(), spare?.close(), children.releaseAll(), preparing]);
      await Promise.all(parts.merges);
      await children.releaseAll();
      await machine.close();
    },
  };
}
