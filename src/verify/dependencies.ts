// An install and a hand edit both change a folder of dependencies. Only the first can be repeated in the workspace.
import { cpSync, lutimesSync, mkdirSync, renameSync, rmSync, type Stats } from 'node:fs';
import path from 'node:path';
import type { Copy } from '../changes/copy/copy.ts';
import { isCache } from '../changes/copy/overlays.ts';
import { below, isText, isWithin, type RawPath, statAt, toRaw, toText, walk } from '../changes/raw-path.ts';
import type { Snapshot } from '../changes/snapshots.ts';
import { statOf } from '../common/files.ts';
import { realPath } from '../common/paths.ts';

/** What package managers write once they have installed something. */
const INSTALL_RECORD =
  /(^|\/)(\.package-lock\.json|\.modules\.yaml|\.pnpm\/lock\.yaml|\.yarn-(integrity|state\.yml)|[^/]+\.dist-info\/(RECORD|INSTALLER)|composer\/installed\.json|modules\.txt|[^/]+\.gemspec|\.cargo-checksum\.json|conda-meta\/history)$/;
const NODE_PACKAGE = /^(.*node_modules\/(?:@[^/]+\/)?[^/]+)\//;
/** Code that tools generate beside the packages, such as Prisma's client. */
const GENERATED = /node_modules\/\.(?!pnpm\/|bin\/)|\.py[co]$/;
/** A manager writes a few more files after its record. */
const INSTALL_SLACK_MS = 2000;

/** A package's file, or an ignored one, whose edit will not land. */
export interface EditedDependency {
  /** Relative to the project. */
  name: string;
  /** Where the edited file is on disk. */
  file: string;
  /** The workspace's version, unless an overlay shows that by itself. */
  original?: string;
}

/** The files among the copy's dependencies that were changed by other means than a package manager. */
export async function editedDependencies(copy: Copy, runStartedAt: number): Promise<EditedDependency[]> {
  const { root } = copy.project;
  const edited: EditedDependency[] = [];
  for (const top of copy.state.installed) {
    const overlay = copy.state.overlays.find((each) => each.path === top);
    const folder = overlay ? copy.upperOf(overlay) : path.join(copy.tree, toText(top));
    const changed = new Map<RawPath, Stats>();
    for await (const entries of walk(folder, '', (name) => !isCache(name))) {
      for (const [inner, stats] of entries.filter(([, each]) => !each.isDirectory())) {
        const isAsInWorkspace = () => Math.abs((statAt(root, below(top, inner))?.mtimeMs ?? 0) - stats.mtimeMs) < 1;
        if (overlay || stats.ctimeMs > runStartedAt + 1 || !(stats.isSymbolicLink() || isAsInWorkspace()))
          changed.set(below(top, inner), stats);
      }
    }

    const records = [...changed].filter(([file]) => INSTALL_RECORD.test(file)).map(([, { ctimeMs }]) => ctimeMs);
    const installedAt = records.reduce((latest, time) => Math.max(latest, time), -Infinity);
    for (const [file, stats] of changed) {
      if (GENERATED.test(file) || !isText(file)) continue;
      const existed = statAt(root, file) !== undefined;
      const manifest = NODE_PACKAGE.exec(file)?.[1]?.concat('/package.json');
      // An install replaces a package whole.
      const isPatched = existed && manifest && stats.isFile() && !changed.has(manifest) && statAt(root, manifest);
      const isLater = stats.ctimeMs > installedAt + (existed && manifest ? 0 : INSTALL_SLACK_MS);
      if (!isPatched && !isLater) continue;
      const original = existed && !overlay ? path.join(root, toText(file)) : undefined;
      edited.push({ name: toText(file), file: path.join(folder, toText(file.slice(top.length))), original });
    }
  }
  return edited;
}

/** Those of `files`, as the agent sees them, that the workspace has and ignores. An edit to one stays behind. */
export function editedIgnoredFiles(copy: Copy, files: Iterable<string>, { untracked }: Snapshot): EditedDependency[] {
  return [...new Set([...files].map((seen) => realPath(copy.locate(seen))))].flatMap((file) => {
    const name = path.relative(copy.tree, file);
    const original = path.join(copy.project.root, name);
    const isIgnored = untracked.some(([top, kind]) => kind !== 'dependencies' && isWithin(top, toRaw(name)));
    return isIgnored && [file, original].every((each) => statOf(each)?.isFile()) ? { name, file, original } : [];
  });
}

/** Puts the workspace's versions back, until the result is disposed of. The edited ones wait in `folder`. */
export function setAside(edited: EditedDependency[], folder: string): Disposable {
  if (edited.length > 0) mkdirSync(folder, { recursive: true });
  for (const [index, { file, original }] of edited.entries()) {
    renameSync(file, path.join(folder, String(index)));
    if (original) cpSync(original, file, { recursive: true, verbatimSymlinks: true });
  }
  return {
    [Symbol.dispose]() {
      for (const [index, { file, original }] of edited.entries()) {
        // The check may have put a link in a folder's place.
        if (realPath(path.dirname(file)) !== path.dirname(file)) continue;
        rmSync(file, { recursive: true, force: true });
        mkdirSync(path.dirname(file), { recursive: true });
        renameSync(path.join(folder, String(index)), file);
        // Make and its like would take what they built from the original for current.
        if (original) lutimesSync(file, new Date(), new Date());
      }
    },
  };
}
