import { execa } from 'execa';
import { debug } from '../common/debug.ts';
import type { Environment } from '../common/programs.ts';
import type { Repository } from './repository.ts';

export interface GitOptions {
  /** One character per byte, as file names need not be UTF-8. */
  input?: string;
  /** Further `GIT_*` variables. */
  env?: Environment;
  /** Git is stopped once it has printed this much, and the call succeeds with what there is. */
  maxBytes?: number;
}

/** Git ran, and exited with an error. */
export class GitError extends Error {
  override name = 'GitError';
}

/**
 * Git runs outside the sandbox, also on repositories that a child has written. Settings on the command line outrank
 * any file, and these are the ones by which plumbing could run a program.
 */
const NO_PROGRAMS = ['-c', 'core.fsmonitor=', '-c', 'core.hooksPath=/dev/null'];

/** Runs git. Output comes with one character per byte. */
export class Git {
  /** Of `env`, git sees only where programs and settings are: inherited `GIT_*` variables would redirect it. */
  constructor(
    private readonly program: string,
    private readonly env: Environment,
  ) {}

  /** In one of the user's repositories or a copy of it, with the user's settings. */
  inRepository({ root, gitDir }: Omit<Repository, 'commonDir'>, args: string[], options: GitOptions = {}) {
    const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = this.env;
    const env = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_DIR: gitDir, GIT_WORK_TREE: root };
    return this.#run(root, args, { ...options, env: { ...env, ...options.env } });
  }

  /** In a git folder of our own, with no settings but that folder's. */
  inStore(gitDir: string, args: string[], options: GitOptions = {}) {
    const env = { GIT_DIR: gitDir, GIT_CONFIG_NOSYSTEM: '1', GIT_ATTR_NOSYSTEM: '1', ...options.env };
    return this.#run(options.env?.GIT_WORK_TREE ?? gitDir, args, { ...options, env });
  }

  async #run(cwd: string, args: string[], { input = '', env, maxBytes = Infinity }: GitOptions): Promise<string> {
    const result = await execa(this.program, [...NO_PROGRAMS, ...args], {
      cwd,
      // Without a protocol, a partial clone cannot start a fetch.
      env: { PATH: this.env.PATH, LC_ALL: 'C', GIT_OPTIONAL_LOCKS: '0', GIT_ALLOW_PROTOCOL: 'none', ...env },
      extendEnv: false,
      input: Buffer.from(input, 'latin1'),
      encoding: 'buffer',
      stripFinalNewline: false,
      maxBuffer: { stdout: maxBytes },
      // A named pipe in the place of a .gitignore would keep it waiting for ever.
      timeout: 600_000,
      reject: false,
    });
    debug(`git ${args[0]} took ${Math.round(result.durationMs)} ms`);
    if (!result.failed || result.isMaxBuffer) return Buffer.from(result.stdout).toString('latin1');
    if (result.exitCode === undefined) throw new Error(result.shortMessage);
    throw new GitError(`git ${args[0]} failed: ${Buffer.from(result.stderr).toString().trim().slice(-1000)}`);
  }
}

/** A `catch` handler for calls where git's refusal is an answer. A git that cannot start is still an error. */
export function declined(error: unknown): undefined {
  if (!(error instanceof GitError)) throw error;
  debug('declined', error);
}

/** The fields of `-z` output. */
export const fieldsOf = (output: string): string[] => output.split('\0').slice(0, -1);

/** Fields as `-z` input. */
export const asFields = (fields: string[]): string => fields.map((field) => `${field}\0`).join('');

export interface RawDiff {
  path: string;
  /** In octal, and all zeros on the side where the file is missing. */
  modes: [from: string, to: string];
  oids: [from: string, to: string];
}

/** Reads the output of `diff-tree -r -z`. */
export const parseRawDiff = (output: string): RawDiff[] =>
  [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0/g)].map(
    ([, fromMode = '', toMode = '', fromOid = '', toOid = '', path = '']) => ({
      path,
      modes: [fromMode, toMode],
      oids: [fromOid, toOid],
    }),
  );
