// Without mounts a copy has another path than the project. This makes what depends on that path lead to the right place.
import { readFileSync, readlinkSync, symlinkSync, unlinkSync, utimesSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { attempt, namesIn } from '../../common/files.ts';
import { isInside, realPath } from '../../common/paths.ts';
import { relocateText } from '../../common/relocate.ts';
import type { Content, Edit } from '../../store/ledger.ts';
import { SYMLINK } from '../edits.ts';
import type { ObjectStore } from '../objects.ts';
import { isText, onDisk, type RawPath, toRaw, toText, walk } from '../raw-path.ts';
import type { Project } from '../survey.ts';

/** A folder with more entries than this is a shared one, such as `/tmp`, and holds no neighbours of the project. */
const MOST_NEIGHBOURS = 2000;
const LARGEST_REWRITTEN = 4 * 2 ** 20;

/** Generated files in which tools write down the project's absolute path. */
const HOLDS_PATH = new RegExp(
  [
    String.raw`/node_modules/(\.bin/[^/]+|\.modules\.yaml|\.pnpm-workspace-state[^/]*)$`,
    String.raw`/site-packages/([^/]+\.(pth|egg-link)|__editable__[^/]+\.py)$`,
    String.raw`/(CMakeCache\.txt|CTestTestfile\.cmake|build\.ninja|CMakeFiles/.+)$`,
  ].join('|'),
);

/** Where the clone of `root` lies below `base`. It keeps the folders above it, but some tools refuse a dot folder. */
export const clonePath = (base: string, root: string): string => base + root.replaceAll('/.', '/_');

/** Links the project's neighbours in beside the clone, at each level, so that `../library` is still found. */
function linkNeighbours(root: string, clone: string): void {
  for (let [from, to] = [root, clone]; path.dirname(from) !== '/'; ) {
    const own = path.basename(from);
    [from, to] = [path.dirname(from), path.dirname(to)];
    const [names, linked] = [namesIn(from), new Set([...namesIn(to), own, '.git'])];
    for (const name of names.length > MOST_NEIGHBOURS ? [] : names) {
      if (!linked.has(name)) symlinkSync(path.join(from, name), path.join(to, name));
    }
  }
}

function rewrite(file: string, from: string, to: string): boolean {
  const text = readFileSync(file, 'utf8');
  const moved = /[\0\ufffd]/.test(text) ? text : relocateText(text, { from, to });
  if (moved === text) return false;
  writeFileSync(file, moved);
  return true;
}

/** Points an absolute link into the project at the same place in its clone. */
export function repointLink(root: string, clone: string, file: string): void {
  const link = attempt(() => readlinkSync(file)) ?? '';
  const target = path.isAbsolute(link) && path.join(realPath(path.dirname(link)), path.basename(link));
  if (!target || !isInside(root, target) || isInside(clone, target)) return;
  unlinkSync(file);
  symlinkSync(path.join(clone, path.relative(root, target)), file);
}

/** The reverse, for the links in edits that are to land. */
export async function pointBack(root: string, clone: string, store: ObjectStore, edits: Edit[]): Promise<Edit[]> {
  async function inProject(content?: Content): Promise<Content | undefined> {
    const link = content?.mode === SYMLINK ? await store.text(content) : '';
    if (!path.isAbsolute(link) || !isInside(clone, link)) return content;
    const input = toRaw(path.join(root, path.relative(clone, link)));
    return { mode: SYMLINK, oid: (await store.run(['hash-object', '-w', '--stdin'], { input })).trim() };
  }
  const moved: Edit[] = [];
  for (const edit of edits) moved.push({ ...edit, from: await inProject(edit.from), to: await inProject(edit.to) });
  return moved;
}

/** Points links, and the scripts and settings that tools generated, at the clone instead of the project. */
async function repoint(root: string, clone: string, generated: string[]): Promise<void> {
  const isGenerated = (file: string) => generated.some((folder) => isInside(path.join(clone, folder), file));
  const isScript = (file: string) =>
    path.basename(path.dirname(file)) === 'bin' && namesIn(path.join(file, '../..')).includes('pyvenv.cfg');

  for await (const entries of walk(clone, '', (name) => name !== '.git')) {
    for (const [entry, stats] of entries.filter(([each]) => isText(each))) {
      const file = path.join(clone, toText(entry));
      if (stats.isSymbolicLink()) repointLink(root, clone, file);
      else if (stats.isFile() && stats.size < LARGEST_REWRITTEN && (HOLDS_PATH.test(file) || isScript(file))) {
        const changed = isGenerated(file) && attempt(() => rewrite(file, root, clone));
        if (changed) utimesSync(file, stats.atime, stats.mtime);
      }
    }
  }
}

export async function adaptClone({ root, omitted }: Project, clone: string, generated: RawPath[]): Promise<void> {
  linkNeighbours(root, clone);
  await repoint(root, clone, generated.map(toText));
  for (const entry of omitted) {
    // The link of an earlier run has just been pointed at itself.
    attempt(() => unlinkSync(onDisk(clone, entry)));
    attempt(() => symlinkSync(onDisk(root, entry), onDisk(clone, entry)));
  }
}
