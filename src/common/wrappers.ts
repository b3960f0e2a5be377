import { parseOptions } from './options.ts';
import { words } from './words.ts';

/** A program's options that take a value or name a file that it writes, and how many operands precede its command. */
export type WrapperSyntax = { valued?: string; writes?: string; skip?: number };

/** Programs that do no more than run the rest of their arguments. A key lists those that share the syntax. */
export const PLAIN_WRAPPERS: Record<string, WrapperSyntax> = {
  'nohup setsid command builtin busybox chronic unbuffer caffeinate xvfb-run corepack fvm': {},
  xcrun: { valued: '--sdk -sdk --toolchain' },
  exec: { valued: '-a' },
  'nice ionice': { valued: '-n -c --adjustment' },
  stdbuf: { valued: '-i -o -e' },
  time: { valued: '-f --format', writes: '-o --output' },
  'timeout gtimeout': { valued: '-s -k --signal --kill-after', skip: 1 },
  'taskset chrt': { skip: 1 },
  flock: { valued: '-w -E --timeout', skip: 1 },
  'strace ltrace valgrind': { valued: '-e -s', writes: '-o --log-file' },
};
export const ENV = { valued: '-u --unset -C --chdir -S --split-string' };
export const COVERAGE = { valued: '-r --reporter --include --exclude', writes: '-o' };
export const RUNNER = {
  valued: '-p --package --with --python --extra --group --env-file -n --name -w --workspace --from -c --call',
};
const ALL = { ...PLAIN_WRAPPERS, 'env cross-env': ENV, 'c8 nyc': COVERAGE, 'npx pnpx bunx uvx': RUNNER, dotenv: {} };
const RUNS = /^((uv|poetry|pipenv|pdm|hatch|coverage) run|(bundle|npm|pnpm|yarn) exec)$/;

/** The command that is run in the end, behind any wrappers. A number is taken for the value of an unknown option. */
export function unwrap(argv: string[]): string[] {
  const hasVerb = RUNS.test(`${argv[0]} ${argv[1]}`);
  const syntax = hasVerb ? RUNNER : Object.entries(ALL).find(([names]) => words(names).includes(argv[0] ?? ''))?.[1];
  if (!syntax) return argv;
  const { valued = '', writes = '', skip = 0 }: WrapperSyntax = argv[0] === 'coverage' ? {} : syntax;
  const { operands } = parseOptions(argv.slice(hasVerb ? 2 : 1), `${valued} ${writes}`, true);
  const program = operands.findIndex((word, at) => at >= skip && !/^(-|\w+=|[\d.]+$)/.test(word));
  return program < 0 ? [] : unwrap(operands.slice(program));
}
