import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { tail } from '../common/text.ts';
import { awakeTimer } from '../common/timer.ts';
import type { ProcessTree } from '../process/processes.ts';
import { withPatientReaders } from './pipelines.ts';
import { type ReadSummary, readSummary } from './summary.ts';

/** A runner may print a summary for each package, so far more is read than is shown. */
const KEPT_OUTPUT = 8 * 2 ** 20;
const SHOWN_OUTPUT = 64_000;
/** As `timeout` reports it. */
const TIMED_OUT = 124;

export interface Verification {
  passed: boolean;
  exitCode: number;
  /** The end of stdout and stderr together. */
  output: string;
  tests?: ReadSummary;
}

/** Whether a command plainly prints nothing, so that its failure tells no more than its text. */
export const isSilent = (command: string): boolean =>
  !/[$`(<>]/.test(command) &&
  command
    .split(/[;&|\n]+/)
    .every((part) => /^\s*(?:! +)?(?:true|false|test|\[|grep +-\w*q\w*|cmp +-s)(?:\s|$)/.test(part));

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
  const chunks: string[] = [];
  let size = 0;
  for (const stream of [shell.stdout, shell.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      chunks.push(text);
      for (size += text.length; size > KEPT_OUTPUT; ) size -= chunks.shift()?.length ?? 0;
    });
  }
  shell.stdin.end(`${withPatientReaders(command)}\0`);

  const stop = new AbortController();
  using _timer = awakeTimer(timeoutMs, () => stop.abort());
  signal.addEventListener('abort', () => stop.abort(), { signal: stop.signal });
  const exit = await Promise.race([shell.exited, once(stop.signal, 'abort').then(() => undefined)]);
  stop.abort();
  const output = stripVTControlCharacters(chunks.join(''));
  await shell.end();
  signal.throwIfAborted();

  const notice = `\nVerification timed out after ${timeoutMs / 1000} s. GSA_VERIFY_TIMEOUT sets the limit.`;
  return {
    passed: exit?.code === 0,
    exitCode: exit?.code ?? TIMED_OUT,
    output: tail(output + (exit ? (exit.error ?? '') : notice), SHOWN_OUTPUT),
    tests: readSummary(output),
  };
}
