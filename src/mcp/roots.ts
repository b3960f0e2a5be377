import path from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Server } from '@modelcontextprotocol/sdk/server/index.js';
import * as z from 'zod';
import { logFailure } from '../common/debug.ts';
import { attempt, statOf } from '../common/files.ts';
import { isInside, realPath, typedPath, unquote } from '../common/paths.ts';
import type { Settings } from '../settings/settings.ts';
import { isClaudeCode } from './host.ts';

const ANSWER_MS = 3000;
/** The SDK's own schema refuses the plain paths that some hosts send. */
const ROOTS = z.object({ roots: z.array(z.object({ uri: z.string() })) });

async function askHost(server: Server, { home, workspace }: Settings): Promise<string | undefined> {
  const { roots } = await server.request({ method: 'roots/list' }, ROOTS, { timeout: ANSWER_MS });
  const folders = roots
    .flatMap(({ uri }) => (path.isAbsolute(uri) ? uri : (attempt(() => fileURLToPath(uri)) ?? [])))
    .map(realPath)
    .filter((folder) => statOf(folder)?.isDirectory() && !isInside(folder, home));
  // Claude Code names its current folder first. An editor's folders are equals, so the server's own wins.
  return !isClaudeCode(server) && folders.includes(workspace) ? workspace : folders[0];
}

/**
 * Gives a call's `workspace`, which may be missing or relative, as seen from where the host is now. A host can move,
 * as into a worktree, without saying so. One that does not answer is taken to be where it last was.
 */
export function workspaceFinder(server: Server, settings: Settings): (given?: string) => Promise<string> {
  const isFixed = settings.readings.some(({ source }) => source === 'GSA_WORKSPACE');
  let current = settings.workspace;
  return async (given = '') => {
    const isAbsolute = /^[~/]/.test(unquote(given));
    if (isFixed || isAbsolute || !server.getClientCapabilities()?.roots) return given;
    current = (await askHost(server, settings).catch(logFailure('asking for roots'))) ?? current;
    return typedPath(given, settings.home, current);
  };
}
