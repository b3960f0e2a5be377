import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { logFailure } from '../common/debug.ts';
import { namesIn } from '../common/files.ts';
import { endFamily } from './family.ts';
import { removeGroupFile } from './groups.ts';
import { type ProcessTree, type StartOptions, startTree } from './tree.ts';
import { startWatchdog } from './watchdog.ts';

export { RECORD_GROUP } from './groups.ts';
export type { ProcessTree, StartOptions };

export interface ProcessesOptions {
  /** This process's id, without dots or spaces. */
  owner: string;
  /** A private folder for the files of process groups, created on demand. */
  folder: string;
  /** The command to run if this process dies before `close`. */
  watchdog: string[];
  /** The watchdog's environment, already scrubbed. */
  env: Record<string, string>;
}

/** Starts process trees, and sees to it that none outlives this process. */
export class Processes {
  readonly #options: ProcessesOptions;
  readonly #trees = new Set<ProcessTree>();
  #watchdog?: { dismiss(): void };

  constructor(options: ProcessesOptions) {
    this.#options = options;
  }

  start(command: string[], options: StartOptions): ProcessTree {
    const { owner, folder, watchdog, env } = this.#options;
    this.#watchdog ??= startWatchdog(watchdog, env);
    const tag = `${owner}.${randomUUID()}`;
    const onEnded = () => this.#trees.delete(tree);
    const tree: ProcessTree = startTree(command, options, { tag, treeFolder: path.resolve(folder, tag), onEnded });
    this.#trees.add(tree);
    return tree;
  }

  /** Ends every tree, including any that starts meanwhile, and dismisses the watchdog. */
  async close(): Promise<void> {
    while (this.#trees.size > 0) await Promise.all([...this.#trees].map((tree) => tree.end()));
    this.#watchdog?.dismiss();
    this.#watchdog = undefined;
  }
}

/** Ends all that an owner started and removes its files. Works from any process, after the owner's death. Never rejects. */
export async function endProcessesOf(owner: string, folder: string): Promise<void> {
  const treeFolders = namesIn(folder)
    .filter((name) => name.startsWith(`${owner}.`))
    .map((name) => path.join(folder, name));
  await endFamily({ tagOrOwner: owner, treeFolders }).catch(logFailure(`ending the processes of ${owner}`));
  treeFolders.forEach(removeGroupFile);
}
