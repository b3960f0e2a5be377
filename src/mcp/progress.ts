import type { ServerContext } from '@modelcontextprotocol/server';
import type { Agents } from '../agents/index.ts';
import { logFailure } from '../common/debug.ts';
import type { RunRecord } from '../store/records.ts';

const PROGRESS_MS = 400;
/** Progress also tells the host that the call is alive, so an unchanged line is repeated this often. */
const REPEAT_MS = 5000;

/** Sends progress on a request, from the first `onChange` until it is disposed of. */
export function progressOn({ mcpReq }: ServerContext, agents: Agents) {
  const progressToken = mcpReq._meta?.progressToken;
  let latest: RunRecord[] | undefined;
  let sent = { progress: 0, message: '', at: 0 };
  const notify = () => {
    if (progressToken === undefined || !latest) return;
    const message = agents.progressLine(latest);
    if (message === sent.message && Date.now() - sent.at < REPEAT_MS) return;
    sent = { progress: sent.progress + 1, message, at: Date.now() };
    const params = { progressToken, progress: sent.progress, message };
    mcpReq.notify({ method: 'notifications/progress', params }).catch(logFailure('sending progress'));
  };
  const timer = setInterval(notify, PROGRESS_MS);
  return {
    onChange(runs: RunRecord[]) {
      latest = runs;
      if (sent.progress === 0) notify();
    },
    [Symbol.dispose]: () => clearInterval(timer),
  };
}
