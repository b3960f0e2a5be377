import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { Copy } from '../../changes/copy/copy.ts';
import { statOf } from '../../common/files.ts';
import { generatedKind } from '../../common/generated.ts';
import { isInside, realPath } from '../../common/paths.ts';
import { findCovered } from '../../denials/files.ts';
import { DenyRules } from '../../denials/rules.ts';
import { loadDenyRules } from '../../denials/settings.ts';
import type { Confinement } from '../../sandbox/sandbox.ts';
import type { Settings } from '../../settings/settings.ts';
import { makeFolder } from '../../store/files.ts';
import type { Site } from './site.ts';

/** Each is a mount. An edit of any further one is taken back afterwards. */
const MOST_READ_ONLY = 200;

/** The user's deny rules as a run starts, and the paths that they then cover. */
export interface Denied {
  rules: DenyRules;
  /** The project's top folder. */
  root: string;
  hidden: string[];
  readOnly: string[];
}

export const NOTHING_DENIED: Denied = { rules: new DenyRules(), root: '/', hidden: [], readOnly: [] };

export async function findDenied(settings: Settings, workspace: string, root: string, copy?: Copy): Promise<Denied> {
  const rules = loadDenyRules(workspace, settings);
  const hidden = await findCovered(rules.reads, root, workspace);
  copy?.withheld.follow(rules, hidden);
  // From a copy, a command can write only to the folders that the user has opened.
  const locked = copy && settings.writable.length === 0 ? [] : await findCovered(rules.edits, root, workspace);
  const readOnly = locked.filter((file) => !copy || !isInside(root, file)).slice(0, MOST_READ_ONLY);
  return { rules, root, hidden, readOnly };
}

/**
 * Something unreadable to mount on a path. Git would take an empty file or folder for a change, and commit it.
 * A mount is lost when its target is replaced, so the name holds the inode and the sandbox's fingerprint changes.
 */
function cover(folder: string, target: string): { source: string; target: string }[] {
  const stats = statOf(target);
  if (!stats) return [];
  const source = path.join(folder, `${stats.isDirectory() ? 'folder' : 'file'}-${stats.ino}`);
  makeFolder(folder);
  if (statOf(source)) return [{ source, target }];
  if (stats.isDirectory()) mkdirSync(source, { mode: 0 });
  else writeFileSync(source, '', { mode: 0 });
  return [{ source, target }];
}

/** The sandbox's part in the rules. A check reads everything and may build, as it would for the user. */
export function deniedInSandbox(site: Site, isChild: boolean): Confinement['denied'] {
  const { copy, denied, sandbox, folders } = site;
  if (!isChild) {
    const readOnly = denied.readOnly.filter((file) => !generatedKind(path.basename(file)));
    return { hidden: [], readOnly, covers: [] };
  }
  const isMounted = copy?.state.isMounted;
  const hidden = denied.hidden.filter((file) => !isMounted || !isInside(denied.root, file));
  const covered = copy ? copy.withheld.mounted : hidden.filter((file) => isInside(denied.root, file));
  // Beside a clone lie the files that were moved out of it, and its snapshots.
  const beside = copy && !isMounted && hidden.length > 0 ? [copy.withheld.folder, copy.snapshots.store.folder] : [];
  for (const folder of beside) makeFolder(folder);
  return {
    hidden: [...hidden, ...beside],
    readOnly: denied.readOnly,
    covers:
      sandbox.kind === 'bubblewrap'
        ? covered
            .filter((file) => realPath(file) === file)
            .flatMap((file) => cover(path.join(folders.folder, 'covers'), file))
        : [],
  };
}
