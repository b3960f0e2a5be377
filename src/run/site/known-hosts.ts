import { readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { attempt, namesIn } from '../../common/files.ts';
import { foldersAbove } from '../../common/paths.ts';
import { topOf } from '../../git/repository.ts';
import type { KnownHosts } from '../../network/policy.ts';
import { nearestFiles, projectRegistries, userRegistries } from '../../network/registries.ts';
import type { Settings } from '../../settings/settings.ts';
import { appendLine, readLines, writeRecord } from '../../store/files.ts';
import type { Layout } from '../../store/layout.ts';

const hostList = z.object({ hosts: z.array(z.string()) });
const parse = (text: string) => hostList.parse(JSON.parse(text)).hosts;
const hostsOf = (file: string) => readLines(file).flatMap((line) => attempt(() => parse(line)) ?? []);

/**
 * The hosts that a workspace's runs reach unasked, as of now. What an agent writes into a lockfile or `.npmrc` must
 * not open a host for the next run, so each run records the hosts that it added, and those do not count.
 */
export class WorkspaceHosts implements KnownHosts {
  readonly user: string[];
  readonly remembered: string[];
  readonly project: string[];
  readonly root: string;
  readonly #named: string[];
  readonly #files: Record<'remembered' | 'added' | 'unfinished', string>;

  constructor({ env, home, network }: Settings, layout: Layout, workspace: string) {
    this.root = topOf(workspace, home);
    const { addedHosts: added, hostsBefore: unfinished } = layout.workspace(this.root);
    this.#files = { remembered: layout.workspace(workspace).allowedHosts, added, unfinished };
    this.user = [...network, ...userRegistries(env, home, this.root)];
    this.remembered = hostsOf(this.#files.remembered);

    const above = foldersAbove(workspace, this.root).flatMap((folder) => nearestFiles(folder, 0));
    this.#named = projectRegistries([...nearestFiles(workspace), ...above]);
    // A run that is at work, or that died, has not said what it added. So only what it found counts.
    const found = namesIn(unfinished)
      .filter((name) => name.endsWith('.json'))
      .flatMap((name) => attempt(() => [parse(readFileSync(path.join(unfinished, name), 'utf8'))]) ?? []);
    const byAgents = hostsOf(added);
    this.project = this.#named.filter((host) => !byAgents.includes(host) && found.every((had) => had.includes(host)));
  }

  remember(host: string): void {
    appendLine(this.#files.remembered, { hosts: [host] });
  }

  /** Call the result when the run is over, with the folder that it worked in and the files that it changed there. */
  watch(runId: string): (folder: string, changed: string[]) => void {
    const marker = path.join(this.#files.unfinished, `${runId}.json`);
    writeRecord(marker, { hosts: this.#named });
    return (folder, changed) => {
      const files = [...nearestFiles(folder), ...changed.map((file) => path.resolve(folder, file))];
      const hosts = projectRegistries(files).filter((host) => !this.#named.includes(host));
      if (hosts.length > 0) appendLine(this.#files.added, { hosts });
      rmSync(marker, { force: true });
    };
  }
}
