import path from 'node:path';
import type { AgentChanges } from '../../changes/agent-changes.ts';
import { type Changeset, invert, modeOf, select } from '../../changes/edits.ts';
import type { ObjectStore } from '../../changes/objects.ts';
import { type RawPath, statAt, toRaw, toText } from '../../changes/raw-path.ts';
import { impose } from '../../changes/write.ts';
import type { Edit } from '../../store/ledger.ts';
import type { Suspects } from '../../verify/checks.ts';
import type { Verification } from '../../verify/command.ts';
import { type EditedDependency, setAside } from '../../verify/dependencies.ts';
import type { Run } from '../run.ts';
import type { Site } from '../site/site.ts';
import type { Sites } from '../site/sites.ts';
import { type CheckParts, logCheck, runCheck } from './check.ts';

const FIXTURE = /(^|\/)(testdata|test[-_]data|_*fixtures_*)\/|\.(json|ya?ml|csv|txt|xml|sql)$/i;

export interface RecheckParts extends CheckParts {
  sites: Sites;
  site: Site;
  changes: AgentChanges;
}

/** What a pass may rest on. */
export interface Doubts extends Suspects {
  work: Changeset;
  dependencies: EditedDependency[];
}

/** The sets of files to take back, in the order to try them. A pass without any one set clears the work. */
function attemptsFor({ edited, added, addedTests }: Suspects, command: string): string[][] {
  const unnamed = addedTests.filter((file) => !command.includes(path.basename(file)));
  // A command that names a new test may need the data that was added for it.
  const isForNewTest = (file: string) =>
    unnamed.length < addedTests.length && FIXTURE.test(file) && /test|spec|fixture/i.test(file);
  const suspects = [...edited.filter((file) => !isForNewTest(file)), ...added];
  // The suite as it was, since a new test may need an edited fixture; then with the new files, which it may need.
  return unnamed.length > 0 && suspects.length > 0 ? [[...suspects, ...unnamed], suspects] : [suspects];
}

/** The edit that leads from `text` to a file as it is. */
async function editFrom(objects: ObjectStore, text: string, folder: string, file: RawPath): Promise<Edit> {
  const mode = modeOf(statAt(folder, file) ?? { mode: 0o644 });
  const from = (await objects.run(['hash-object', '-w', '--stdin'], { input: toRaw(text) })).trim();
  const to = (await objects.add(folder, [file])).get(file);
  return { path: file, from: { mode, oid: from }, to: to ? { mode, oid: to } : undefined };
}

/**
 * Verifies again without the changes that are in doubt. They are `blamed` only if that fails, and the same copy then
 * passes with them. Without a result, the copy could not tell.
 */
export async function recheck(
  run: Run,
  parts: RecheckParts,
  doubts: Doubts,
): Promise<{ result?: Verification; blamed: boolean }> {
  const { sites, changes } = parts;
  const site = parts.site.copy ? parts.site : await sites.open(parts.site.agent, false);
  if (site !== parts.site) await sites.fill(site, run.endSignal);

  async function checkWithout(files: string[]): Promise<Verification> {
    const isWhole = (file: string) => files.includes(file) && !doubts.restored.has(file);
    const edits = select({ ...doubts.work, folders: [] }, (file) => isWhole(toText(file)) && file);
    for (const [file, text] of doubts.restored)
      if (files.includes(file)) edits.edits.push(await editFrom(changes.objects, text, site.workFolder, toRaw(file)));
    using scratch = site.copy?.scratch();
    using _dependencies = setAside(doubts.dependencies, scratch?.folder ?? '');
    try {
      await impose(changes.objects, site.workFolder, invert(edits));
      const result = await runCheck(parts, run, site);
      logCheck(run, result, 'originals');
      return result;
    } finally {
      await impose(changes.objects, site.workFolder, edits);
    }
  }

  try {
    let result: Verification | undefined;
    for (const files of attemptsFor(doubts, run.command)) {
      result = await checkWithout(files);
      if (result.passed) return { result, blamed: false };
    }
    const control = await runCheck(parts, run, site);
    logCheck(run, control);
    return control.passed ? { result, blamed: true } : { blamed: false };
  } finally {
    if (site !== parts.site) site.copy?.putAway();
  }
}
