import { closeSync, openSync, readFileSync, statSync, writeSync } from 'node:fs';
import path from 'node:path';
import { entriesOf } from '../common/files.ts';

/** The child can write here, so links are never followed. */
function filesBelow(folder: string, depth: number): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) return depth > 0 ? filesBelow(file, depth - 1) : [];
    return entry.isFile() ? [file] : [];
  });
}

/**
 * The file in which Claude Code keeps this agent's conversation, and which of `messageIds` it holds. Claude Code saves with a
 * delay, so after a kill the latest messages may be missing, or all of them.
 */
export function findSession(claudeHome: string, messageIds: string[]): { file: string; holds: string[] } | undefined {
  const files = filesBelow(claudeHome, 2)
    .filter((file) => file.startsWith(path.join(claudeHome, 'projects')) && file.endsWith('.jsonl'))
    .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  for (const file of files) {
    const saved = readFileSync(file);
    const holds = messageIds.filter((id) => saved.includes(`"uuid":"${id}"`));
    if (holds.length > 0) return { file, holds };
  }
  return undefined;
}

/**
 * Overwrites secrets in what Claude Code has saved of the conversation. `mask` keeps the length, so this is safe while
 * the child appends.
 */
export function maskSessions(claudeHome: string, mask: (bytes: Buffer) => boolean): void {
  for (const file of filesBelow(claudeHome, 4)) {
    const bytes = readFileSync(file);
    if (!mask(bytes)) continue;
    const descriptor = openSync(file, 'r+');
    writeSync(descriptor, bytes, 0, bytes.length, 0);
    closeSync(descriptor);
  }
}
