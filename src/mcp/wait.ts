import type { Agents } from '../agents/index.ts';
import type { RunRecord } from '../store/records.ts';

/** What a tool gives in place of a reply when it may have to wait. It is served as a plain call or as a task. */
export interface Wait {
  runs: RunRecord[];
  until?: 'any' | 'all';
  /** How long a plain call waits, if the host allows. A task waits for the outcome, unless this is 0. */
  seconds: number;
  /** Set when the call did not start or guide the runs, so that cancelling its task leaves them alone. */
  onlyWatches?: boolean;
  /** The reply, from the runs as they then stand. */
  report(runs: RunRecord[]): object;
}

export const isWait = (outcome: object): outcome is Wait => typeof (outcome as Wait).report === 'function';

export const waitForRun = (agents: Agents, run: RunRecord, seconds = 0): Wait => ({
  runs: [run],
  seconds,
  report: ([latest = run]) => agents.reportRun(latest),
});
