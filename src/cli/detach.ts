import { execa, getOneMessage, sendMessage } from 'execa';
import type { Agents } from '../agents/index.ts';
import type { Task, TaskOptions } from '../agents/operations/delegate.ts';
import type { FollowUp } from '../agents/operations/follow-up.ts';
import { messageOf, Refusal } from '../common/errors.ts';
import type { RunRecord } from '../store/records.ts';
import type { Cli } from './context.ts';

/** What `run` or `continue` was asked for. */
export type Order = { task: Task & TaskOptions } | { followUp: FollowUp };

type Reply = { run: RunRecord } | { refused: string };

export const start = (agents: Agents, order: Order): Promise<RunRecord> =>
  'task' in order ? agents.delegate(order.task) : agents.followUp(order.followUp);

/** A process in a session of its own, with none of the caller's terminal or pipes. */
const UNTIED = { extendEnv: false, detached: true, cleanup: false, reject: false, stdio: 'ignore' } as const;

/** Runs a command of this program, which nobody waits for. */
export function inBackground({ self: [node = '', ...main], settings: { env } }: Cli, command: string): void {
  execa(node, [...main, command], { ...UNTIED, env }).unref();
}

/** Has a new process start the run and drive it. Whatever that refuses is refused here. */
export async function startDetached({ self: [node = '', ...main], settings: { env } }: Cli, order: Order) {
  const driver = execa(node, [...main, 'drive'], { ...UNTIED, env, ipc: true });
  const exchange = async () => (await Promise.all([driver.getOneMessage(), driver.sendMessage(order)]))[0] as Reply;
  const reply = await exchange().catch((error) => ({
    refused: `The background process stopped (${messageOf(error)}). Try without --detach to see why.`,
  }));
  if ('refused' in reply) throw new Refusal(reply.refused);
  return reply.run;
}

/** The other side of `startDetached`. Resolves when the run has ended. */
export async function drive(agents: Agents): Promise<void> {
  const order = (await getOneMessage()) as Order;
  const reply: Reply = await start(agents, order).then(
    (run) => ({ run }),
    (error) => ({ refused: messageOf(error) }),
  );
  // This throws if the caller was interrupted meanwhile. Nobody has the run's id then, so it is interrupted too.
  await sendMessage(reply);
  if ('run' in reply) await agents.waitForEnd(reply.run, { seconds: Infinity });
}
