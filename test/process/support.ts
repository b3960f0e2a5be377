import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { findProgram, pathFolders } from '../../src/common/programs.ts';
import { Processes } from '../../src/process/processes.ts';
import { scratch } from '../support/scratch.ts';

export const env = { PATH: process.env.PATH };
export const lacksLinuxTools =
  !existsSync('/bin/ps') || ['setsid', 'prlimit', 'perl'].some((name) => !findProgram(name, pathFolders(env.PATH)));

/** The least that makes a tree contained. It confines no files. */
const BUBBLEWRAP = 'bwrap --die-with-parent --new-session --unshare-pid --dev-bind / / --proc /proc --'.split(' ');
const noBubblewrap = spawnSync(BUBBLEWRAP[0], [...BUBBLEWRAP.slice(1), 'true']).status !== 0;
export const KINDS = [
  { kind: 'an uncontained tree', contained: false, unavailable: lacksLinuxTools },
  { kind: 'a contained tree', contained: true, unavailable: lacksLinuxTools || noBubblewrap },
];

/** Gives a function that resolves to a stream's next line, or to nothing at its end. */
export function lineReader(stream) {
  const lines = createInterface({ input: stream })[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}

/** An owner of trees, closed when the test ends. */
export function newOwner({ owner = randomUUID(), folder = path.join(scratch(), 'groups') } = {}) {
  const cwd = scratch();
  const processes = new Processes({ owner, folder, watchdog: ['true'], env });
  onTestFinished(() => processes.close());

  const start = (command, options = {}) => {
    const tree = processes.start(options.contained ? [...BUBBLEWRAP, ...command] : command, { cwd, env, ...options });
    return Object.assign(tree, { nextLine: lineReader(tree.stdout) });
  };
  /** A shell that is marked ready. `run` gives it a line to run, and resolves to the next line of output. */
  const startShell = async (options = {}) => {
    const tree = start(['sh', '-c', 'while read -r line; do eval "$line"; done'], options);
    const run = (line) => {
      tree.stdin.write(`${line}\n`);
      return tree.nextLine();
    };
    await run('echo ready');
    await tree.markReady();
    return Object.assign(tree, { run });
  };
  return { owner, folder, cwd, processes, start, startShell };
}

/** A zombie counts as gone: a container's init may never reap it. */
export const isRunning = (pid) =>
  /^[^Z]/.test(spawnSync('/bin/ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim());
