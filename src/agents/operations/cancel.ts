import { Halt } from '../../run/halt.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';
import { findRun, waitFor } from './wait.ts';

/** Closes an agent and ends its processes, whichever server drives it. Gives its latest run. */
export async function cancel(
  parts: Uses<'store' | 'claims' | 'runner' | 'children' | 'recovery'>,
  id: string,
): Promise<RunRecord> {
  const agent = parts.store.agent(id);
  const live = parts.runner.live.get(agent.id);
  live?.halt(Halt.cancelled());
  parts.store.close(agent.id);
  await live?.done;
  await parts.children.release(agent.id);
  const run = await findRun(parts, agent.id);
  return (await waitFor(parts, [run], { seconds: 10 }))[0] ?? run;
}
