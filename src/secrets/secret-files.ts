import { type Dirent, readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import path from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { debug } from '../common/debug.ts';
import { codeOf } from '../common/errors.ts';
import { purelyGeneratedKind } from '../common/generated.ts';
import { formatOf, ROOT_LOGIN } from './catalogue.ts';
import { READERS } from './readers.ts';
import type { Secret } from './recognise.ts';

const MAX_DEPTH = 6;
const MAX_FOLDERS = 10_000;
/** Other runs stream their replies on the same event loop. */
const FOLDERS_AT_ONCE = 250;
const MAX_BYTES = 1 << 20;
/** A second change within one tick of the file system's clock leaves the same time stamp. */
const CLOCK_TICK_MS = 20;

interface Listing {
  folders: string[];
  files: string[];
}

function listFolder(folder: string): Listing {
  const entries = readdirSync(folder, { withFileTypes: true });
  const paths = (keep: (entry: Dirent) => unknown) => entries.filter(keep).map(({ name }) => path.join(folder, name));
  return {
    folders: paths((entry) => entry.isDirectory() && entry.name !== '.git' && !purelyGeneratedKind(entry.name)),
    files: paths((entry) => !entry.isDirectory() && formatOf(`${folder}/${entry.name}`)),
  };
}

function readSecrets(file: string, stats: Stats, format = formatOf(file)): Secret[] {
  if (!format || !stats.isFile() || stats.size > MAX_BYTES) return [];
  return READERS[format](new TextDecoder().decode(readFileSync(file)), path.basename(file));
}

/** Remembers what was read from each path, until it changes. */
class Readings<Value> {
  readonly #known = new Map<string, { ino: number; changed: number; value: Value }>();
  readonly #read: (target: string, stats: Stats) => Value;

  constructor(read: (target: string, stats: Stats) => Value) {
    this.#read = read;
  }

  /** Gives nothing for a path that has gone or that this user may not read. A child cannot read that either. */
  get(target: string): Value | undefined {
    try {
      const stats = statSync(target);
      const known = this.#known.get(target);
      if (known?.ino === stats.ino && known.changed === stats.ctimeMs) return known.value;
      const olderThanTick = Date.now() - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? 2000 : CLOCK_TICK_MS);
      const value = this.#read(target, stats);
      this.#known.set(target, { ino: stats.ino, changed: olderThanTick ? stats.ctimeMs : Number.NaN, value });
      return value;
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENOTDIR') debug(`looking for secrets in ${target}`, error);
      return undefined;
    }
  }
}

/** The secret files of one workspace. A look costs one `stat` for each folder while nothing changes. */
export class SecretFiles {
  readonly #listings = new Readings(listFolder);
  readonly #contents = new Readings(readSecrets);
  readonly #gitConfigs = new Readings((file, stats) => readSecrets(file, stats, 'urls'));
  readonly #logins = new Readings((file, stats) => readSecrets(file, stats, 'pairs'));

  /** The secrets of each file in and below `workspace`, and directly in `above`. An unchanged file gives the same array. */
  async read(workspace: string, above: string[]): Promise<Secret[][]> {
    const files = above.flatMap((folder) => this.#listings.get(folder)?.files ?? []);
    let level = [workspace];
    for (let depth = 0, left = MAX_FOLDERS; depth <= MAX_DEPTH && level.length > 0; depth++) {
      left -= level.length;
      const next: string[] = [];
      for (const [index, folder] of level.entries()) {
        if (index % FOLDERS_AT_ONCE === FOLDERS_AT_ONCE - 1) await nextTurn();
        const listing = this.#listings.get(folder);
        for (const file of listing?.files ?? []) files.push(file);
        for (const below of listing?.folders ?? []) next.push(below);
      }
      level = next.slice(0, left);
    }
    const gitConfig = this.#gitConfigs.get(path.join(above.at(-1) ?? workspace, '.git', 'config'));
    const login = this.#logins.get(path.join(workspace, ROOT_LOGIN));
    return [gitConfig, login, ...files.map((file) => this.#contents.get(file))].flatMap((secrets) =>
      secrets?.length ? [secrets] : [],
    );
  }
}
