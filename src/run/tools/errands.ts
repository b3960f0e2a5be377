import { checkClaude } from '../../child/binary.ts';
import { oneLine } from '../../common/text.ts';
import type { Machine } from '../site/machine.ts';
import type { Site } from '../site/site.ts';

const TIMEOUT_MS = 60_000;
export const MOST_BYTES = 16 * 2 ** 20;

export interface ErrandResult {
  code: number;
  output: Buffer;
  /** What it wrote to stderr, in one line. */
  complaint: string;
  /** It was stopped for its time or the size of its output, so `output` is only the start. */
  isCut: boolean;
}

/** Runs a fixed bash script. Text from the model goes into `args` or `input`, never into the script. */
export type Errand = (script: string, args: string[], input?: string | Buffer) => Promise<ErrandResult>;

/**
 * File access on the child's behalf. A script opens the paths that the child chose, in a sandbox like
 * the child's, so that no link or race takes it further than the child can go. The script's `$0` is the claude program.
 */
export function errandsAt(machine: Machine, site: Site, signal: AbortSignal): Errand {
  return async (script, args, input = '') => {
    const { program } = await checkClaude(machine.settings, machine.environment);
    signal.throwIfAborted();
    using scratch = site.copy?.scratch();
    const readable = [program, site.folders.claudeHome];
    const sandbox = site.confine({ readable, scratch: scratch?.folder, isOffline: true }, true);
    const tree = site.start([machine.bash(), '--noprofile', '--norc', '-c', script, program, ...args], sandbox);
    const chunks: Buffer[] = [];
    let [size, errors, isCut] = [0, '', false];
    const cut = () => {
      isCut = true;
      void tree.end();
    };
    tree.stdout.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MOST_BYTES) chunks.push(chunk);
      else cut();
    });
    tree.stderr.on('data', (chunk: Buffer) => {
      if (errors.length < 4000) errors += chunk;
    });
    tree.stdin.end(input);
    const timer = setTimeout(cut, TIMEOUT_MS);
    // A write that is stopped halfway would leave half a file.
    if (input.length === 0) signal.addEventListener('abort', cut);
    const { code, error } = await tree.exited;
    clearTimeout(timer);
    signal.removeEventListener('abort', cut);
    await tree.end();
    return {
      code,
      output: Buffer.concat(chunks),
      complaint: oneLine(error ?? errors.replaceAll(`${program}: `, ''), 500),
      isCut,
    };
  };
}
