import { readFileSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { codeOf, messageOf, Refusal } from '../common/errors.ts';
import { statOf } from '../common/files.ts';
import { foldersAbove, typedPath } from '../common/paths.ts';
import { topOf } from '../git/repository.ts';
import type { Settings } from '../settings/settings.ts';
import { DenyRules, type RuleList } from './rules.ts';

const rule = z.string().refine((text) => !/^\s*\w+\(/.test(text) || /\)\s*$/.test(text), 'a rule lacks its ")"');
const claudeSettings = z.object({ permissions: z.object({ deny: z.array(rule).nullish() }).nullish() });

function rulesIn(file: string): string[] {
  try {
    // A named pipe would block for ever.
    if (statOf(file)?.isFIFO()) throw new Error('it is not a file');
    const parsed = claudeSettings.safeParse(JSON.parse(new TextDecoder().decode(readFileSync(file)).trim() || '{}'));
    if (parsed.success) return parsed.data.permissions?.deny ?? [];
    throw new Error(parsed.error.issues.map((issue) => [...issue.path, issue.message].join(': '))[0]);
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return [];
    // The parser's message quotes the file, which may hold a key.
    const place = /position \d+.*$/.exec(messageOf(error))?.[0];
    const cause =
      error instanceof SyntaxError ? `it is not valid JSON${place ? ` at ${place}` : ''}` : messageOf(error);
    throw new Refusal(`The deny rules in ${file} cannot be read: ${cause}. Fix that file and try again.`);
  }
}

/** The rules of the user, and of each folder from the repository's top down to the workspace, as they are now. */
export function loadDenyRules(workspace: string, { home, env }: Pick<Settings, 'home' | 'env'>): DenyRules {
  const folders = [workspace, ...foldersAbove(workspace, topOf(workspace, home))];
  const config = typedPath(env.CLAUDE_CONFIG_DIR?.trim() || '~/.claude', home, process.cwd());
  const user = { rules: rulesIn(path.join(config, 'settings.json')), home, folders, roots: [config, ...folders] };
  const project = folders.flatMap((folder) =>
    ['settings.json', 'settings.local.json'].map(
      (name): RuleList => ({
        rules: rulesIn(path.join(folder, '.claude', name)),
        home,
        folders: [folder, workspace],
        roots: [folder],
      }),
    ),
  );
  return new DenyRules([user, ...project].filter(({ rules }) => rules.length > 0));
}
