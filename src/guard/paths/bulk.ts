import { wordSet, words } from '../../common/words.ts';
import { isCode } from '../../secrets/catalogue.ts';
import { hasWildcard, matchesName, show } from '../marks.ts';
import type { Disk } from './disk.ts';

/** Folders that hold a project's own work and not its build output. */
const SOURCE_FOLDERS = words(`src source sources lib app apps packages crates cmd internal pkg include test tests spec
  __tests__ docs doc scripts config migrations db data assets components pages server client backend frontend api
  services modules android ios web ui core views templates examples .github infra terraform uploads backups e2e`);

/** Folders in which each subfolder is a project. */
const MONOREPO_FOLDERS = wordSet('packages apps crates services');

/** A word in a folder's name that says it can be made again. */
const DISPOSABLE =
  /^[._]|(^|[._-])(dist|build|out|output|target|bin|obj|coverage|htmlcov|cache|te?mp|scratch|gen|generated|site|public|static|reports?|results|artifacts|release|debug|esm?|cjs|umd|types|deps|pods|v?env|modules|vendor|fixtures|repro|demo)($|[._-])/;

/** Files other than code that people write. */
const WRITTEN = /\.(json|ya?ml|toml|sql|s?css|proto|tf)$/;

export function isOnlyWildcards(segment: string): boolean {
  return hasWildcard(segment) && /^[*?][*?.]*$/.test(show(segment));
}

const namesSource = (segment = '') =>
  !isOnlyWildcards(segment) && SOURCE_FOLDERS.some((folder) => matchesName(segment, folder));

/** How many leading segments lead to a source folder or to one project of a monorepo. */
function sourceDepth(segments: string[]): number {
  const [first = '', second] = segments;
  const named = segments.findIndex((segment) => !isOnlyWildcards(segment));
  const disposable = (count: number) => segments.slice(0, count).some((segment) => DISPOSABLE.test(segment));
  const src = segments.indexOf('src');
  if (src >= 0 && !disposable(src)) return src + 1;
  if (MONOREPO_FOLDERS.has(first) && second !== undefined && !second.includes('.') && !disposable(2)) return 2;
  // Deeper down, `lib` and `docs` are as often build output.
  if (named > 0) return /^(tests?|spec|__tests__|migrations)$/.test(segments[named] ?? '') ? named + 1 : 0;
  return namesSource(first) ? 1 : 0;
}

/** Whether a path covers the workspace or, if it is `destroyed`, a source folder or all its files of one kind. */
export function isBulk(segments: string[], destroyed: boolean): boolean {
  const rest = destroyed ? segments.slice(sourceDepth(segments)) : segments;
  if (rest.every(isOnlyWildcards)) return true;
  const name = rest.at(-1) ?? '';
  const stem = name.slice(0, name.lastIndexOf('.')).replace(/[._](test|spec)$|^test_/, '');
  const allOfAKind = (isCode(name) || WRITTEN.test(name)) && isOnlyWildcards(stem);
  return destroyed && allOfAKind && rest.slice(0, -1).every(isOnlyWildcards);
}

/** Whether a folder is a repository, or is at the top and holds code under a name that the tables lack. */
export function containsSource(disk: Disk, folder: string, segments: string[]): boolean {
  if (disk.stat(`${folder}/.git`)) return true;
  if (segments.length !== 1 || !disk.stat(folder)?.isDirectory()) return false;
  if (disk.stat(`${folder}/__init__.py`)) return true;
  return !DISPOSABLE.test(segments[0] ?? '') && disk.entries(folder).some(({ name }) => isCode(name) || name === 'src');
}
