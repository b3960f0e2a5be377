import path from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { attempt, statOf } from '../common/files.ts';
import { isInside, realPath, typedPath, unquote } from '../common/paths.ts';
import type { Settings } from '../settings/settings.ts';
import { type Client, isClaudeCode } from './host.ts';

/** The SDK's own schema refuses the plain paths that some hosts send. */
export const ROOTS = z.object({ roots: z.array(z.object({ uri: z.string() })) });

/** The folder that the host is in. A host can move, as into a worktree, without saying so, so each call asks. */
export class HostFolder {
  #current: string;

  constructor(private readonly settings: Settings) {
    this.#current = settings.workspace;
  }

  /** Whether it decides the meaning of a call's `workspace`, which may be missing or relative. */
  decides(given: unknown, client: Client): boolean {
    const isFixed = this.settings.readings.some(({ source }) => source === 'GSA_WORKSPACE');
    const isAbsolute = typeof given === 'string' && /^[~/]/.test(unquote(given));
    return Boolean(client.capabilities.roots) && !isFixed && !isAbsolute;
  }

  /** Takes the answer to `roots/list`. Without a usable one, the host is taken to be where it last was. */
  update(answer: unknown, client: Client): void {
    const { home, workspace } = this.settings;
    const folders = (ROOTS.safeParse(answer).data?.roots ?? [])
      .flatMap(({ uri }) => (path.isAbsolute(uri) ? uri : (attempt(() => fileURLToPath(uri)) ?? [])))
      .map(realPath)
      .filter((folder) => statOf(folder)?.isDirectory() && !isInside(folder, home));
    // Claude Code names its current folder first. An editor's folders are equals, so the server's own wins.
    this.#current = !isClaudeCode(client) && folders.includes(workspace) ? workspace : (folders[0] ?? this.#current);
  }

  resolve(given = ''): string {
    return typedPath(given, this.settings.home, this.#current);
  }
}
