import { readFileSync, type Stats } from 'node:fs';
import path from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { attempt, entriesOf } from '../common/files.ts';
import { purelyGeneratedKind } from '../common/generated.ts';
import { untilChanged } from '../common/until-changed.ts';
import { formatOf, ROOT_LOGIN } from './catalogue.ts';
import { READERS } from './readers.ts';
import type { Secret } from './recognise.ts';

const MAX_DEPTH = 6;
const MAX_FOLDERS = 10_000;
/** Other runs stream their replies on the same event loop. */
const FOLDERS_AT_ONCE = 250;
const MAX_BYTES = 1 << 20;

/** The subfolders worth a look, and the files that may hold secrets. */
const notableIn = (folder: string) =>
  entriesOf(folder).flatMap((entry) => {
    const isFolder = entry.isDirectory();
    const target = `${folder}/${entry.name}`;
    const isNotable = isFolder ? entry.name !== '.git' && !purelyGeneratedKind(entry.name) : formatOf(target);
    return isNotable ? { target, isFolder } : [];
  });

/** A file that this user may not read holds nothing that a child could. */
function secretsIn(file: string, stats: Stats, format = formatOf(file)): Secret[] {
  const bytes = format && stats.isFile() && stats.size <= MAX_BYTES && attempt(() => readFileSync(file));
  return bytes ? READERS[format](new TextDecoder().decode(bytes), path.basename(file)) : [];
}

/** The secret files of one workspace. A look costs one `stat` for each folder while nothing changes. */
export class SecretFiles {
  readonly #notableIn = untilChanged(notableIn);
  readonly #inFile = untilChanged(secretsIn);
  readonly #inGitConfig = untilChanged((file, stats) => secretsIn(file, stats, 'urls'));
  readonly #inLogin = untilChanged((file, stats) => secretsIn(file, stats, 'pairs'));

  /** The secrets of each file in and below `workspace`, and directly in `above`. An unchanged file gives the same array. */
  async read(workspace: string, above: string[]): Promise<Secret[][]> {
    const files = above.flatMap(this.#notableIn).flatMap(({ target, isFolder }) => (isFolder ? [] : target));
    let level = [workspace];
    for (let depth = 0, left = MAX_FOLDERS; depth <= MAX_DEPTH && level.length > 0; depth++) {
      left -= level.length;
      const next: string[] = [];
      for (const [index, folder] of level.entries()) {
        if (index % FOLDERS_AT_ONCE === FOLDERS_AT_ONCE - 1) await nextTurn();
        for (const { target, isFolder } of this.#notableIn(folder)) (isFolder ? next : files).push(target);
      }
      level = next.slice(0, left);
    }
    const gitConfig = this.#inGitConfig(path.join(above.at(-1) ?? workspace, '.git', 'config'));
    const login = this.#inLogin(path.join(workspace, ROOT_LOGIN));
    return [gitConfig, login, ...files.map(this.#inFile)].filter((secrets) => secrets.length > 0);
  }
}
