// Writes conflict markers into a file, and finds those that are left.
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { declined, fieldsOf } from '../git/git.ts';
import type { Content, Edit, Work } from '../store/ledger.ts';
import { chainsOf, combine, SYMLINK } from './edits.ts';
import type { ObjectStore } from './objects.ts';
import { type RawPath, toText } from './raw-path.ts';

const [OURS, THEIRS] = ['current workspace', 'your work'];

const markerLines = (text: string) => text.match(/^([<>]{7} .*|={7})\r?$/gm)?.length ?? 0;

/**
 * Both sides of a text file in one. `lookalikes` counts the lines that resembled markers already, such as a heading's
 * underline. Gives nothing for a binary file, a link, or one that a side deleted.
 */
export async function withMarkers(store: ObjectStore, ours: Content | undefined, { from, to }: Edit) {
  if (!ours || !to || [ours, from, to].some((side) => side?.mode === SYMLINK)) return undefined;
  return store.extract([ours, to, ...(from ? [from] : [])], async (fileOf) => {
    const [result, empty] = [path.join(fileOf(ours), '../result'), path.join(fileOf(ours), '../empty')];
    const read = (file: string) => readFileSync(file, 'latin1');
    copyFileSync(fileOf(ours), result);
    writeFileSync(empty, '');
    const labels = ['-L', OURS, '-L', 'base', '-L', THEIRS];
    const args = ['merge-file', '--quiet', ...labels, result, from ? fileOf(from) : empty, fileOf(to)];
    const isClean = (await store.run(args).catch(declined)) !== undefined;
    if (!isClean && read(result) === read(fileOf(ours))) return undefined;
    const oid = (await store.run(['hash-object', '-w', result])).trim();
    return {
      content: { mode: ours.mode === from?.mode ? to.mode : ours.mode, oid },
      lookalikes: markerLines(read(fileOf(ours))) + markerLines(read(fileOf(to))),
    };
  });
}

/** The files of some work that still hold markers, also after a rename or when only some of the lines were removed. */
export async function unresolved(store: ObjectStore, works: Work[]): Promise<string[]> {
  const marked = works.flatMap((work) => work.marked ?? []);
  if (marked.length === 0) return [];
  const files = new Map<RawPath, Content>();
  for (const [file, chain] of chainsOf(combine(works).edits)) {
    const content = chain.at(-1)?.to;
    if (content) files.set(file, content);
  }
  const tree = await store.tree([...files]);
  const found = await store.run(['grep', '-alzE', `^(<{7} ${OURS}|>{7} ${THEIRS})`, tree]).catch(declined);
  const left = new Set(fieldsOf(found ?? '').map((name) => name.slice(tree.length + 1)));
  for (const { path: file, lookalikes } of marked) {
    const content = files.get(file);
    if (content && markerLines(await store.text(content)) > lookalikes) left.add(file);
  }
  return [...left].sort().map(toText);
}
