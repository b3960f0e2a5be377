import { statSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { Refusal } from '../common/errors.ts';
import { realPath, typedPath } from '../common/paths.ts';
import { findProgram, pathFolders } from '../common/programs.ts';
import { oneLine, shellQuote } from '../common/text.ts';
import type { Settings } from '../settings/settings.ts';

/** Older ones read files and run commands such as `cat` without asking the guard. */
const OLDEST_VERSION = '2.1.166';

/** npm 12 skips the script that puts the program in place, unless it is allowed. Older ones accept the option. */
export const installCommand = (version?: string): string =>
  `npm install -g @anthropic-ai/claude-code${version ? `@${version}` : ''} --allow-scripts=@anthropic-ai/claude-code`;
const INSTALL = `\`${installCommand()}\``;

/** The versions that were accepted or are being read, by the identity of the program's file. */
const versions = new Map<string, Promise<string>>();

/** The real path of the `claude` program. */
export function findClaude({ claudeBin, env, home, cwd }: Settings): string {
  // Editors started from the desktop often lack the installer's folder on their PATH.
  const search = [...pathFolders(env.PATH), path.join(home, '.local', 'bin')];
  const wanted = claudeBin.includes('/') ? typedPath(claudeBin, home, cwd) : claudeBin;
  const found = findProgram(wanted, search);
  if (found) return realPath(found);
  throw new Refusal(
    `Claude Code was not found: "${claudeBin}" is not an executable file or a program on PATH. ` +
      `Install it with ${INSTALL}, or set GSA_CLAUDE_BIN to its path.`,
  );
}

async function acceptedVersion(program: string, env: Record<string, string>): Promise<string> {
  const { stdout, stderr, failed, shortMessage } = await execa(program, ['--version'], {
    cwd: '/',
    env,
    extendEnv: false,
    stdin: 'ignore',
    reject: false,
    timeout: 20_000,
    killSignal: 'SIGKILL',
  });
  // A wrapper may print other versions first.
  const version = (/(\d+\.\d+\.\d+)\S* \(Claude Code\)/.exec(stdout) ?? /^v?(\d+\.\d+\.\d+)\S*\s*$/.exec(stdout))?.[1];
  if (failed && stderr.includes('native binary not installed')) {
    const script = shellQuote(path.join(program, '../../install.cjs'));
    throw new Refusal(
      `${program} does not run, because its install script was skipped, as npm 12 does by default. ` +
        `Install it again with ${INSTALL}, or run \`node ${script}\`.`,
    );
  }
  if (failed || !version) {
    throw new Refusal(
      `The version of ${program} cannot be read (${oneLine(stderr || stdout || shortMessage || 'it printed nothing', 200)}). ` +
        `Claude Code ${OLDEST_VERSION} or later is needed. Install it with ${INSTALL}, or set GSA_CLAUDE_BIN to its path.`,
    );
  }
  if (version.localeCompare(OLDEST_VERSION, 'en', { numeric: true }) >= 0) return version;
  throw new Refusal(
    `Claude Code ${version} at ${program} is too old: before ${OLDEST_VERSION} it reads files without asking the guard. ` +
      `Update it with \`claude update\` or ${INSTALL}, or set GSA_CLAUDE_BIN to a newer one.`,
  );
}

/** The `claude` program, if it is new enough. It is asked again only once its file has changed, or after a refusal. */
export async function checkClaude(settings: Settings, env: Record<string, string>) {
  const program = findClaude(settings);
  const { ino, size, ctimeMs } = statSync(program);
  const identity = JSON.stringify([program, ino, size, ctimeMs]);
  const version = versions.get(identity) ?? acceptedVersion(program, env);
  versions.set(identity, version);
  try {
    return { program, version: await version };
  } catch (error) {
    versions.delete(identity);
    throw error;
  }
}
