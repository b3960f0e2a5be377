import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { namesIn, replaceFile } from '../common/files.ts';
import { asFields, type Git, type GitOptions } from '../git/git.ts';
import { makeFolder } from '../store/files.ts';
import type { Content } from '../store/ledger.ts';
import { gitMode } from './edits.ts';
import { type RawPath, toText } from './raw-path.ts';

/** Git streams a larger file instead of loading it, and shows no lines of it in a diff. */
export const STREAMED_BYTES = 4 * 2 ** 20;

const SETUP = {
  config: `[core]\ncompression = 1\nquotePath = false\nprotectNTFS = false\nbigFileThreshold = ${STREAMED_BYTES}\n`,
  // This file outranks every .gitattributes, so files are kept byte for byte.
  'info/attributes': '* -text -eol -filter -ident -working-tree-encoding !diff !merge\n',
  // Last, as it marks the folder as complete.
  HEAD: 'ref: refs/heads/unused\n',
};

/** Makes an empty git folder, unless there is one. `git init` would cost a process. */
export function initStore(folder: string): string {
  if (existsSync(path.join(folder, 'HEAD'))) return folder;
  for (const name of ['objects/pack', 'objects/info', 'refs', 'info', 'tmp']) makeFolder(path.join(folder, name));
  for (const [name, text] of Object.entries(SETUP)) replaceFile(path.join(folder, name), text);
  return folder;
}

/** A private git object database. */
export class ObjectStore {
  constructor(
    private readonly git: Git,
    readonly folder: string,
  ) {}

  run(args: string[], options?: GitOptions): Promise<string> {
    return this.git.inStore(initStore(this.folder), args, options);
  }

  /** Reads through to other object folders, so that what they hold is not stored again. */
  borrow(objectFolders: string[]): void {
    writeFileSync(path.join(initStore(this.folder), 'objects/info/alternates'), objectFolders.join('\n'));
  }

  /** Lends an empty folder to `use`. */
  async temporary<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
    makeFolder(path.join(this.folder, 'tmp'));
    const folder = mkdtempSync(path.join(this.folder, 'tmp/work-'));
    try {
      return await use(folder);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Stores files and links that lie in `folder`, and gives the ids of those that are still there. */
  async add(folder: string, files: RawPath[]): Promise<Map<RawPath, string>> {
    if (files.length === 0) return new Map();
    return this.temporary(async (temporary) => {
      const env = { GIT_INDEX_FILE: path.join(temporary, 'index'), GIT_WORK_TREE: folder };
      await this.run(['update-index', '--add', '--remove', '-z', '--stdin'], { env, input: asFields(files) });
      return this.list({ index: env.GIT_INDEX_FILE });
    });
  }

  /** The files in an index or a tree, with their ids. */
  async list(source: { index: string } | { tree: string }): Promise<Map<RawPath, string>> {
    if ('index' in source && !existsSync(source.index)) return new Map();
    const listing = await ('index' in source
      ? this.run(['ls-files', '--stage', '-z'], { env: { GIT_INDEX_FILE: source.index } })
      : this.run(['ls-tree', '-r', '-z', source.tree]));
    const entries = listing.matchAll(/ (\w{40})(?: 0)?\t([^\0]*)\0/g);
    return new Map([...entries].map(([, oid = '', file = '']) => [file, oid]));
  }

  /** The id of a tree that holds just these files. */
  tree(files: [RawPath, Content][]): Promise<string> {
    return this.temporary(async (temporary) => {
      const env = await this.#index(temporary, files);
      return (await this.run(['write-tree'], { env })).trim();
    });
  }

  /** Writes contents out for `use`, which gets the function that tells where each lies. */
  extract<Result>(contents: Content[], use: (fileOf: (content: Content) => string) => Promise<Result>) {
    const nameOf = ({ mode, oid }: Content) => `${oid}-${gitMode(mode)}`;
    return this.temporary(async (temporary) => {
      const folder = path.join(temporary, 'files');
      mkdirSync(folder);
      if (contents.length > 0) {
        const env = await this.#index(
          temporary,
          contents.map((content) => [nameOf(content), content]),
        );
        await this.run(['checkout-index', '--all'], { env: { ...env, GIT_WORK_TREE: folder } });
      }
      return use((content) => path.join(folder, nameOf(content)));
    });
  }

  async text({ oid }: Content): Promise<string> {
    return toText(await this.run(['cat-file', 'blob', oid], { maxBytes: STREAMED_BYTES }));
  }

  /** Takes contents from another store, or packs its own. Gives the pack's name. */
  async copyFrom(source: ObjectStore, contents: Content[]): Promise<string | undefined> {
    if (contents.length === 0) return undefined;
    const input = contents.map(({ oid }) => `${oid}\n`).join('');
    const prefix = path.join(initStore(this.folder), 'objects/pack/pack');
    // Git builds a pack in its object folder, and cannot move it from there to another disk.
    const env = {
      GIT_OBJECT_DIRECTORY: path.join(this.folder, 'objects'),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(path.join(source.folder, 'objects')),
    };
    return `pack-${(await this.run(['pack-objects', '-q', '--window=0', prefix], { input, env })).trim()}`;
  }

  /** Frees all else. What can go without taking any room on the disk goes first. */
  async keepOnly(contents: Content[]): Promise<void> {
    if (contents.length === 0) return rm(this.folder, { recursive: true, force: true });
    await rm(path.join(this.folder, 'tmp'), { recursive: true, force: true });
    const packs = path.join(this.folder, 'objects/pack');
    const remove = (isUnneeded: (name: string) => boolean) => {
      for (const name of namesIn(packs).filter(isUnneeded)) rmSync(path.join(packs, name));
    };
    const needed = new Set(contents.map(({ oid }) => oid));
    for (const index of namesIn(packs).filter((name) => name.endsWith('.idx'))) {
      const listing = await this.run(['show-index'], { input: readFileSync(path.join(packs, index), 'latin1') });
      if (!listing.split(' ').some((oid) => needed.has(oid))) remove((name) => name.startsWith(index.slice(0, -3)));
    }
    const kept = await this.copyFrom(this, contents);
    remove((name) => !name.startsWith(`${kept}.`));
    await this.run(['prune']);
  }

  async #index(folder: string, files: [RawPath, Content][]) {
    const env = { GIT_INDEX_FILE: path.join(folder, 'index') };
    const input = asFields(files.map(([name, { mode, oid }]) => `${gitMode(mode).toString(8)} ${oid}\t${name}`));
    await this.run(['update-index', '-z', '--index-info'], { env, input });
    return env;
  }
}
