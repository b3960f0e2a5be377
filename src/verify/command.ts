import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { tail } from '../common/text.ts';
import type { ProcessTree } from '../process/processes.ts';

const KEPT_OUTPUT = 64_000;
/** As `timeout` reports it. */
const TIMED_OUT = 124;

export interface Verification {
  passed: boolean;
  exitCode: number;
  /** The end of stdout and stderr together. */
  output: string;
}

/**
 * A shell that reads its command from stdin, which keeps a secret in it out of the process list.
 * Without --norc, bash takes the socket on its stdin for a remote login and reads ~/.bashrc.
 */
export const verificationShell = (bash: string): string[] => [
  bash,
  ...['--noprofile', '--norc', '-o', 'pipefail', '-c'],
  `IFS= read -r -d '' verification || exit; exec </dev/null 2>&1; eval "$verification"`,
];

/** Runs a command in a `verificationShell`, and then ends all that it started. Rejects when `signal` aborts. */
export async function runVerification(
  shell: ProcessTree,
  command: string,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<Verification> {
  let output = '';
  for (const stream of [shell.stdout, shell.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      output = tail(output + text, KEPT_OUTPUT);
    });
  }
  shell.stdin.end(`${command}\0`);

  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), timeoutMs);
  signal.addEventListener('abort', () => stop.abort(), { signal: stop.signal });
  const exit = await Promise.race([shell.exited, once(stop.signal, 'abort').then(() => undefined)]);
  clearTimeout(timer);
  stop.abort();
  await shell.end();
  signal.throwIfAborted();

  const notice = `\nVerification timed out after ${timeoutMs / 1000} s. GSA_VERIFY_TIMEOUT sets the limit.`;
  const text = stripVTControlCharacters(output) + (exit ? (exit.error ?? '') : notice);
  return { passed: exit?.code === 0, exitCode: exit?.code ?? TIMED_OUT, output: text };
}
