import path from 'node:path';
import { type Changeset, chainsOf } from '../changes/edits.ts';
import { type ObjectStore, STREAMED_BYTES } from '../changes/objects.ts';
import { toRaw, toText } from '../changes/raw-path.ts';
import { textOf } from '../common/files.ts';
import type { Versions } from './checks.ts';

/** The workspace before and after `changes`. `folder` holds the files as they are after them. */
export function versionsOf(objects: ObjectStore, changes: Changeset, workspace: string, folder: string): Versions {
  const chains = chainsOf(changes.edits);
  const after = async (file: string) => textOf(path.join(folder, file), STREAMED_BYTES) || undefined;
  return {
    workspace,
    edited: new Set([...chains].flatMap(([file, [first]]) => (first?.from ? toText(file) : [])).sort()),
    added: new Set([...chains].flatMap(([file, [first]]) => (first?.from ? [] : toText(file))).sort()),
    async before(file) {
      const [first] = chains.get(toRaw(file)) ?? [];
      return first ? first.from && objects.text(first.from) : after(file);
    },
    after,
  };
}
