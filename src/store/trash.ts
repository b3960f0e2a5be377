import { renameSync } from 'node:fs';
import path from 'node:path';
import { nanoid } from 'nanoid';
import { debug, logFailure } from '../common/debug.ts';
import { namesIn } from '../common/files.ts';
import { removeTree } from '../common/system.ts';
import { ifPresent, makeFolder } from './files.ts';

/** Deleting a copy of a large repository takes seconds. Moving it here takes none, and nobody waits for the rest. */
export class Trash {
  readonly #removals = new Set<Promise<unknown>>();

  constructor(private readonly folder: string) {}

  /** The folder, if there is one, is gone from its place when this returns, unless the disk is too full for that. */
  add(folder: string | Buffer): void {
    const moved = path.join(this.folder, nanoid());
    try {
      makeFolder(this.folder);
      if (ifPresent(() => renameSync(folder, moved) ?? true)) this.#remove(moved);
    } catch (error) {
      debug('removing in place', error);
      this.#remove(folder.toString());
    }
  }

  /** Resolves when all is deleted, with what other processes left. Whatever cannot be stays for the next time. */
  async empty(): Promise<void> {
    await Promise.all(this.#removals);
    for (const name of namesIn(this.folder)) this.#remove(path.join(this.folder, name));
    await Promise.all(this.#removals);
  }

  #remove(folder: string): void {
    const removal = removeTree(folder).catch(logFailure('emptying the trash'));
    this.#removals.add(removal);
    void removal.then(() => this.#removals.delete(removal));
  }
}
