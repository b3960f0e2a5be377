import path from 'node:path';
import { Refusal } from '../common/errors.ts';
import { realPath, typedPath } from '../common/paths.ts';
import { findProgram, pathFolders } from '../common/programs.ts';
import type { Settings } from '../settings/settings.ts';

/** The real path of the `claude` program. */
export function findClaude({ claudeBin, env, home, cwd }: Settings): string {
  // Editors started from the desktop often lack the installer's folder on their PATH.
  const search = [...pathFolders(env.PATH), path.join(home, '.local', 'bin')];
  const wanted = claudeBin.includes('/') ? typedPath(claudeBin, home, cwd) : claudeBin;
  const found = findProgram(wanted, search);
  if (found) return realPath(found);
  throw new Refusal(
    `Claude Code was not found: "${claudeBin}" is not an executable file or a program on PATH. ` +
      'Install it with `npm install -g @anthropic-ai/claude-code`, or set GSA_CLAUDE_BIN to its path.',
  );
}
