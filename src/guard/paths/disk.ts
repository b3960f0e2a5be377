import { type Dirent, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import path from 'node:path';
import { expandHome, isInside } from '../../common/paths.ts';
import { type Budget, TooComplex } from '../budget.ts';
import { DEEP, FETCHED, hasMark, hasWildcard, matchesName } from '../marks.ts';
import type { Scope } from '../scope.ts';
import { isSecretFileName } from './secrets.ts';

/** Where a path leads. */
export interface Place {
  /** Absolute, with symlinks resolved. It may still hold wildcards. */
  path: string;
  /** Whether the way there led through the workspace, as that of `../other` does. */
  viaWorkspace: boolean;
}

const MAX_LINKS = 40;
const MAX_SMALL_FILE = 65_536;

/** The file system as a script will find it: what is there now, and what its earlier commands make. */
export class Disk {
  readonly #scope: Scope;
  readonly #budget: Budget;
  readonly #stats = new Map<string, Stats | undefined>();
  readonly #links = new Map<string, string>();
  readonly #folders = new Set<string>();
  readonly #removed: string[] = [];
  readonly #fetched: string[] = [];
  readonly #contents = new Map<string, string>();

  constructor(scope: Scope, budget: Budget) {
    this.#scope = scope;
    this.#budget = budget;
  }

  /** Every place that a path may mean: the path itself first, then the notable matches of its wildcards. */
  places(spelled: string, cwd: string, followLast = true): [Place, ...Place[]] {
    // Many programs expand a tilde that the shell left alone.
    const full = expandHome(spelled, this.#scope.home);
    const segments = this.#budget.pay(path.isAbsolute(full) ? full : `${cwd}/${full}`).split('/');
    const matched: Place[] = [];
    return [this.#walk({ path: '/', viaWorkspace: false }, segments.reverse(), followLast, matched), ...matched];
  }

  resolve(spelled: string, cwd: string, followLast = true): string {
    return this.places(spelled, cwd, followLast)[0].path;
  }

  /** Goes a segment at a time, as the kernel does: `link/..` is the parent of the link's target. */
  #walk(from: Place, pending: string[], followLast: boolean, matched: Place[]): Place {
    let { path: at, viaWorkspace } = from;
    let links = 0;
    for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
      if (name === '' || name === '.') continue;
      this.#budget.spend(0.1 + at.length / 1000);
      if (hasWildcard(name) && !hasMark(at)) {
        for (const match of this.#notableMatches(at, name, pending.length === 0)) {
          const rest = [...pending, match];
          matched.push(this.#budget.nested(() => this.#walk({ path: at, viaWorkspace }, rest, followLast, matched)));
        }
      }
      // `**` may stand for no folder at all, so that `..` after it climbs furthest.
      if (name === '..') at = path.dirname(path.basename(at) === DEEP ? path.dirname(at) : at);
      else {
        const next = at === '/' ? `/${name}` : `${at}/${name}`;
        const target = followLast || pending.length > 0 ? this.linkTarget(next) : undefined;
        if (target === undefined) at = next;
        else {
          if (++links > MAX_LINKS) throw new TooComplex();
          if (target.startsWith('/')) at = '/';
          pending.push(...target.split('/').reverse());
        }
      }
      viaWorkspace ||= at === this.#scope.workspace;
    }
    return { path: at, viaWorkspace };
  }

  /** Leaves out the ordinary entries, for which the verdict on the pattern holds. */
  #notableMatches(folder: string, pattern: string, last: boolean): string[] {
    if (pattern === DEEP) return [];
    const entries = this.entries(folder);
    this.#budget.spend((entries.length * (1 + pattern.length / 20)) / 10 + this.#links.size);
    const inWorkspace = isInside(this.#scope.workspace, folder);
    const notable = (entry: Dirent) =>
      entry.isSymbolicLink() ||
      entry.name.startsWith('.') ||
      (entry.isDirectory() ? !last || !inWorkspace : last && isSecretFileName(entry.name));
    const made = [...this.#links.keys()].filter((link) => path.dirname(link) === folder);
    return [...entries.filter(notable).map(({ name }) => name), ...made.map((link) => path.basename(link))]
      .concat(last ? [] : ['..'])
      .filter((name) => matchesName(pattern, name) && !hasMark(name));
  }

  #onDisk(file: string): string {
    return this.#scope.locate?.(file) ?? file;
  }

  entries(folder: string): Dirent[] {
    try {
      return readdirSync(this.#onDisk(folder), { withFileTypes: true });
    } catch {
      // The shell finds nothing there either.
      return [];
    }
  }

  stat(file: string): Stats | undefined {
    if (hasMark(file)) return undefined;
    if (!this.#stats.has(file)) {
      this.#budget.spend();
      try {
        this.#stats.set(file, lstatSync(this.#onDisk(file), { throwIfNoEntry: false }));
      } catch {
        this.#stats.set(file, undefined);
      }
    }
    return this.#stats.get(file);
  }

  linkTarget(file: string): string | undefined {
    // Links under /proc and /dev would lead to the guard's own process.
    if (/^\/(proc|dev)\//.test(file) && !file.startsWith('/dev/shm/')) return undefined;
    return this.#links.get(file) ?? (this.stat(file)?.isSymbolicLink() ? readlinkSync(this.#onDisk(file)) : undefined);
  }

  /** Whether `cd` is sure to find a folder there. */
  isFolder(folder: string): boolean {
    if (this.#folders.has(folder)) return true;
    this.#budget.spend(this.#removed.length / 10);
    return Boolean(this.stat(folder)?.isDirectory()) && !this.#removed.some((gone) => isInside(gone, folder));
  }

  smallFile(file: string): string | undefined {
    const stats = this.stat(file);
    return stats?.isFile() && stats.size <= MAX_SMALL_FILE
      ? this.#budget.pay(readFileSync(this.#onDisk(file), 'utf8'))
      : undefined;
  }

  /** What the script itself has put in a file. Versions add up, since any branch may be the one that ran. */
  written(file: string): string | undefined {
    const content = this.#contents.get(file);
    return content && this.#budget.pay(content);
  }

  noteContent(file: string, content: string, append = false): void {
    if (content.includes(FETCHED)) this.#fetched.push(file);
    const before = this.#contents.get(file);
    this.#contents.set(file, before === undefined ? content : `${before}${append ? '' : '\n'}${content}`);
  }

  /** Whether the script has downloaded this file, or a folder that holds it. */
  isFetched(spelled: string, cwd: string): boolean {
    return this.#fetched.some((place) => isInside(place, this.resolve(spelled, cwd)));
  }

  noteLink(link: string, target: string): void {
    this.#links.set(link, target);
  }

  noteFolder(folder: string): void {
    this.#folders.add(folder);
  }

  noteRemoval(target: string): void {
    const gone = hasMark(target) ? path.dirname(target.replace(/[\ufdd0-\ufdd8].*/s, 'x')) : target;
    this.#budget.spend(this.#folders.size / 10);
    for (const folder of this.#folders) if (isInside(gone, folder)) this.#folders.delete(folder);
    this.#removed.push(gone);
  }
}
