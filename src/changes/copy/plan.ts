import { statfsSync } from 'node:fs';
import path from 'node:path';
import { Refusal } from '../../common/errors.ts';
import { isSecretPath } from '../../secrets/catalogue.ts';
import { isText, parentsOf, type RawPath, statAt, toText, walk } from '../raw-path.ts';
import type { Stamps } from '../stamps.ts';
import { exceeds, type Project, type Survey, survey, type Untracked } from '../survey.ts';
import { PYTHON_PROJECT } from './python.ts';

const GIB = 2 ** 30;
/** Scripts remove build output, which a mount resists. So it is copied unless it is this large. */
const HUGE_OUTPUT = [GIB, 10_000] as const;
/** Without overlays, ignored data of this size is mounted read-only. */
const HUGE_DATA = [GIB, 200_000] as const;
const CROWDED_FILES = 2000;

/** How each part of a project gets into a copy. What is not named here is copied. */
export interface CopyPlan {
  project: Project;
  survey: Survey;
  /** Folders that are shared through an overlay, which keeps what the agent writes apart. */
  overlays: [RawPath, Untracked][];
  /** Large data that is mounted read-only. */
  readOnly: RawPath[];
  /** Folders that tools generated. */
  generated: RawPath[];
  /** Secret, ignored and large files, which do not stay in the copy between runs. */
  transient: RawPath[];
  hasPython: boolean;
  /** Folders with so many files to copy that the work is shared out. A copy with any is worth keeping. */
  crowded: Set<RawPath>;
}

export interface Abilities {
  /** Whether the sandbox can show a folder at another path. */
  mounts: boolean;
  canOverlay(folder: string): Promise<boolean>;
}

function crowdedFolders(files: Stamps): Set<RawPath> {
  const counts = new Map<RawPath, number>();
  for (const folder of files.folders) {
    const count = files.namesIn(folder).length;
    for (const each of new Set(['', ...parentsOf(folder), folder])) counts.set(each, (counts.get(each) ?? 0) + count);
  }
  return new Set([...counts].flatMap(([folder, count]) => (count > CROWDED_FILES ? [folder] : [])));
}

export async function planCopy(project: Project, { mounts, canOverlay }: Abilities): Promise<CopyPlan> {
  const { root } = project;
  const found = await survey(project, root);
  const { files, untracked } = found;
  const plan: CopyPlan = {
    project,
    survey: found,
    overlays: [],
    readOnly: [],
    generated: [],
    transient: [],
    hasPython: false,
    crowded: crowdedFolders(files),
  };
  for (const file of files.paths()) {
    if (isSecretPath(file)) plan.transient.push(file);
    plan.hasPython ||= PYTHON_PROJECT.test(file);
  }

  for (const [entry, kind] of untracked) {
    const stats = statAt(root, entry);
    if (!stats || kind === 'unreadable') continue;
    const isData = kind === 'ignored' || kind === 'large';
    const canMount = mounts && isText(entry);
    if (!stats.isDirectory()) {
      if (canMount && (kind === 'large' || stats.size > GIB)) plan.readOnly.push(entry);
      else if (isData) plan.transient.push(entry);
      continue;
    }
    if (!isData) plan.generated.push(entry);
    if (!(await exceeds(root, entry))) continue;
    // In a user namespace, an overlay cannot write a file whose owner or group is another's.
    const isOurs = process.getuid?.() === 0 || (stats.uid === process.getuid?.() && stats.gid === process.getgid?.());
    const suitsOverlay = isData || kind === 'dependencies' || (await exceeds(root, entry, ...HUGE_OUTPUT));
    if (canMount && isOurs && suitsOverlay && (await canOverlay(path.join(root, toText(entry))))) {
      plan.overlays.push([entry, kind]);
    } else if (canMount && isData && (await exceeds(root, entry, ...HUGE_DATA))) plan.readOnly.push(entry);
    else {
      for (const folder of [...parentsOf(entry), entry]) plan.crowded.add(folder);
      for await (const entries of isData ? walk(root, entry) : []) {
        plan.transient.push(...entries.flatMap(([file, each]) => (each.isFile() && isSecretPath(file) ? file : [])));
      }
    }
  }
  return plan;
}

/** Refuses a copy whose data files alone would fill the disk. On macOS a clone takes no room. */
export function checkRoom({ project, transient }: CopyPlan, folder: string): void {
  const bytes = transient.reduce((sum, entry) => sum + (statAt(project.root, entry)?.size ?? 0), 0);
  if (bytes < GIB || process.platform === 'darwin') return;
  const { bavail, bsize } = statfsSync(folder);
  if (bytes < bavail * bsize) return;
  throw new Refusal(
    `A copy of ${project.root} needs ${Math.ceil(bytes / GIB)} GB for its data files, which the disk does not have. ` +
      'Install bubblewrap, which shares them, or pass isolation: "none".',
  );
}
