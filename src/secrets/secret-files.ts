import { type Dirent, readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import path from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parse } from 'dotenv';
import { purelyGeneratedKind } from '../common/generated.ts';
import { tryJson } from '../common/text.ts';
import { PRIVATE_KEY, type Secret, secretsOf, strongSecret } from './recognise.ts';

const ENV_FILE = /^(?:\.env(?:rc)?(?:[._~-].*)?|.+\.env|\.dev\.vars(?:\..*)?|\.flaskenv|\.pypirc|\.secrets)$/i;
const TEMPLATE = /[._-](?:example|sample|template|tmpl|tpl|dist|schema|[cm]?[jt]s|md)(?:\.|$)|^(?:example|sample)\./i;
const KEY_FILE = /\.(?:pem|key|p8)$|^id_(?:rsa|dsa|ecdsa|ed25519)[^.]*$/i;
const JSON_FILE = /^(?:\.mcp|\.?credentials|secrets?|client_secret.*|.*service[-_]?account.*|.*adminsdk.*)\.json$/i;

const MAX_DEPTH = 6;
const MAX_FOLDERS = 10_000;
/** Other runs stream their replies on the same event loop. */
const FOLDERS_AT_ONCE = 250;
const MAX_BYTES = 1 << 20;
/** A second change within one tick of the file system's clock leaves the same time stamp. */
const CLOCK_TICK_MS = 20;

function fromJson(name: string, value: unknown): Secret[] {
  if (typeof value === 'string') return secretsOf(name, value);
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => fromJson(Array.isArray(value) ? name : key, inner));
}

function fromEnvFile(text: string): Secret[] {
  // Line by line too, for values that are commented out, set twice, or cut at a `#` that a shell would keep.
  const lines = text.split(/\r?\n/).map((line) => line.replace(/^[\s#]+/, '').replace(/=([^\s"'`]+#\S*)/, "='$1'"));
  return [text, ...lines.filter((line) => /^(?:export\s+)?[\w.-]+\s*=/.test(line))]
    .flatMap((part) => Object.entries(parse(part)))
    .flatMap(([name, value]) => [
      ...secretsOf(name, value),
      ...(value.startsWith('{') ? fromJson(name, tryJson(value)) : []),
    ]);
}

function fromKeyFile(text: string): Secret[] {
  const bare = /^[\w+/=-]{24,}$/.exec(text.trim()) ?? [];
  return [...(text.match(PRIVATE_KEY) ?? []), ...bare].map(strongSecret);
}

/** Tokens in the addresses of remotes, which `git remote -v` prints, and in the headers that CI systems add. */
function fromGitConfig(file: string): Secret[] {
  const text = readFileSync(file, 'utf8');
  const tokens = text.match(/(?<=https?:\/\/)[\w-]{20,}(?=(?::\S*)?@)|(?<=authorization: \w+ )[\w+/=.-]{20,}/gi) ?? [];
  const urls = text.match(/https?:\/\/\S+@\S+/g) ?? [];
  return [...tokens.map(strongSecret), ...urls.flatMap((url) => secretsOf('url', url))];
}

function readerFor(name: string): ((text: string) => Secret[]) | undefined {
  if (ENV_FILE.test(name)) return TEMPLATE.test(name) ? undefined : fromEnvFile;
  if (KEY_FILE.test(name)) return fromKeyFile;
  if (JSON_FILE.test(name)) return (text) => fromJson('', tryJson(text));
  // A token's name follows its registry, as in `//host/:_authToken=…`.
  if (name === '.npmrc' || name === '.yarnrc.yml') {
    return (text) => fromEnvFile(text.replace(/^\s*\/\/\S*:(?=_)/gm, '').replace(/^(\s*\w+): /gm, '$1='));
  }
  return undefined;
}

interface Listing {
  folders: string[];
  files: string[];
}

function listFolder(folder: string): Listing {
  const entries = readdirSync(folder, { withFileTypes: true });
  const paths = (keep: (entry: Dirent) => unknown) => entries.filter(keep).map(({ name }) => path.join(folder, name));
  return {
    folders: paths((entry) => entry.isDirectory() && entry.name !== '.git' && !purelyGeneratedKind(entry.name)),
    files: paths((entry) => !entry.isDirectory() && readerFor(entry.name)),
  };
}

function readSecrets(file: string, stats: Stats): Secret[] {
  if (!stats.isFile() || stats.size > MAX_BYTES) return [];
  return readerFor(path.basename(file))?.(new TextDecoder().decode(readFileSync(file))) ?? [];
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
      const settled = Date.now() - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? 2000 : CLOCK_TICK_MS);
      const value = this.#read(target, stats);
      this.#known.set(target, { ino: stats.ino, changed: settled ? stats.ctimeMs : Number.NaN, value });
      return value;
    } catch {
      return undefined;
    }
  }
}

/** The secret files of one workspace. A look costs one `stat` for each folder while nothing changes. */
export class SecretFiles {
  readonly #listings = new Readings(listFolder);
  readonly #contents = new Readings(readSecrets);
  readonly #gitConfigs = new Readings((file, stats) => (stats.isFile() ? fromGitConfig(file) : []));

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
    return [gitConfig ?? [], ...files.map((file) => this.#contents.get(file) ?? [])].filter(
      (secrets) => secrets.length > 0,
    );
  }
}
