import type { RequestHandlerExtra } from '@modelcontextprotocol/sdk/shared/protocol.js';
import type { ServerNotification, ServerRequest } from '@modelcontextprotocol/sdk/types.js';
import { logFailure } from '../common/debug.ts';
import type { Context } from './tool.ts';

const PROGRESS_MS = 400;
/** Progress also tells the host that the call is alive, so an unchanged line is repeated this often. */
const REPEAT_MS = 5000;

/** The `wait` of one tool call. */
export function waitWithProgress(
  agents: Context['agents'],
  { signal, sendNotification, _meta }: RequestHandlerExtra<ServerRequest, ServerNotification>,
): Context['wait'] {
  return async (runs, seconds, until) => {
    const progressToken = _meta?.progressToken;
    let latest = runs;
    let sent = { progress: 0, message: '', at: 0 };
    const notify = () => {
      const message = agents.progressLine(latest);
      if (progressToken === undefined || (message === sent.message && Date.now() - sent.at < REPEAT_MS)) return;
      sent = { progress: sent.progress + 1, message, at: Date.now() };
      const params = { progressToken, progress: sent.progress, message };
      sendNotification({ method: 'notifications/progress', params }).catch(logFailure('sending progress'));
    };
    const timer = setInterval(notify, PROGRESS_MS);
    try {
      return await agents.waitFor(runs, {
        seconds,
        until,
        signal,
        onChange(changed) {
          latest = changed;
          if (sent.progress === 0) notify();
        },
      });
    } finally {
      clearInterval(timer);
    }
  };
}
