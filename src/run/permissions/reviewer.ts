import { once } from 'node:events';
import type { Machine } from '../site/machine.ts';

const LONGEST_ANSWER = 100_000;

/**
 * Runs the user's `GSA_SUPERVISOR_CMD`. It keeps the server's environment, for keys of its own, but not ours. It runs in
 * the home folder, because a child can write to the workspace.
 */
export async function runReviewer(
  { settings, processes, bash }: Machine,
  command: string,
  input: string,
  signal: AbortSignal,
) {
  const { env, home, providers } = settings;
  const keys = Object.values(providers).flatMap(({ key }) => key ?? []);
  const allowed = Object.entries(env).filter(
    (entry): entry is [string, string] => entry[1] !== undefined && !keys.some((key) => entry[1]?.includes(key)),
  );
  signal.throwIfAborted();
  const tree = processes.start([bash(), '--noprofile', '--norc', '-c', command], {
    cwd: home,
    env: Object.fromEntries(allowed),
  });
  let answer = '';
  tree.stdout.setEncoding('utf8').on('data', (text: string) => {
    if (answer.length < LONGEST_ANSWER) answer += text;
  });
  tree.stdin.end(`${input}\n`);
  const exit = await Promise.race([tree.exited, once(signal, 'abort').then(() => undefined)]);
  void tree.end();
  signal.throwIfAborted();
  if (exit?.code !== 0) throw new Error(`GSA_SUPERVISOR_CMD exited with code ${exit?.code}.`);
  return answer;
}
