import { head } from '../common/text.ts';
import { fieldsOf } from '../git/git.ts';
import type { Content, Edit } from '../store/ledger.ts';
import { type Changeset, chainsOf } from './edits.ts';
import { type ObjectStore, STREAMED_BYTES } from './objects.ts';
import { type RawPath, toText } from './raw-path.ts';

export interface Diff {
  /** A line for each file, such as `changed a.js +1 -1`. A binary file has no counts, and a huge one has its size. */
  files: string[];
  patch: string;
  truncated: boolean;
}

const kindOf = (chain: Edit[]) => (chain.at(-1)?.to ? (chain[0]?.from ? 'changed' : 'added') : 'deleted');

async function sizesOf(store: ObjectStore, contents: Content[]): Promise<number[]> {
  if (contents.length === 0) return [];
  const input = contents.map(({ oid }) => `${oid}\n`).join('');
  return (await store.run(['cat-file', '--batch-check=%(objectsize)'], { input })).split('\n').map(Number);
}

/** The patch of a changeset. A file that someone else changed between two of its edits appears once for each. */
export async function diff(store: ObjectStore, { edits }: Changeset, maxChars: number): Promise<Diff> {
  const chains = [...chainsOf(edits)].sort(([a], [b]) => (a < b ? -1 : 1));
  const counts = new Map<RawPath, { added: number; removed: number }>();
  let patch = '';
  for (let round = 0; chains.some(([, chain]) => chain[round]); round++) {
    const treeOf = (side: 'from' | 'to') =>
      store.tree(
        chains.flatMap(([path, chain]): [RawPath, Content][] => {
          const content = chain[round]?.[side];
          return content ? [[path, content]] : [];
        }),
      );
    const trees = await Promise.all([treeOf('from'), treeOf('to')]);
    // To find a renamed file that was also edited, git would load it whatever its size.
    const [numbers, text] = await Promise.all([
      store.run(['diff-tree', '-r', '--numstat', '-z', ...trees]),
      store.run(['diff-tree', '--patch', '--find-renames=100%', ...trees], { maxBytes: 4 * maxChars + 4 }),
    ]);
    for (const line of fieldsOf(numbers)) {
      const [, added, removed, path] = /^(\d+)\t(\d+)\t(.*)/s.exec(line) ?? [];
      if (!path) continue;
      const sum = counts.get(path) ?? { added: 0, removed: 0 };
      counts.set(path, { added: sum.added + Number(added), removed: sum.removed + Number(removed) });
    }
    patch += toText(text);
  }

  const uncounted = chains.filter(([path]) => !counts.has(path));
  const sizes = await sizesOf(
    store,
    uncounted.flatMap(([, chain]) => chain.at(-1)?.to ?? chain.at(-1)?.from ?? []),
  );
  const sizeOf = new Map(uncounted.map(([path], index) => [path, sizes[index] ?? 0]));
  const detail = (path: RawPath) => {
    const [count, size = 0] = [counts.get(path), sizeOf.get(path)];
    if (count) return ` +${count.added} -${count.removed}`;
    return size > STREAMED_BYTES ? ` (${Math.round(size / 2 ** 20)} MB, not shown)` : '';
  };
  return {
    files: chains.map(([path, chain]) => `${kindOf(chain)} ${toText(path)}${detail(path)}`),
    patch: head(patch, maxChars),
    truncated: patch.length > maxChars,
  };
}
