import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished } from 'vitest';
import which from 'which';
import { shellQuote } from '../../src/common/text.ts';
import { MAIN, world } from '../support/product.ts';

export const json = async (result) => JSON.parse((await result).stdout);

/** The guard escalates this in a `dirtyWorld`. */
export const RESTORE = 'git checkout -- a.txt';

/** A world with an uncommitted edit in `a.txt`, whose detached runs end with the test. */
export async function dirtyWorld({ files, ...options } = {}) {
  const w = await world({ files: { 'a.txt': 'committed', ...files }, ...options });
  w.write({ 'a.txt': 'dirty' });
  const detached = [];
  onTestFinished(() => Promise.all(detached.map((id) => w.gsa(['cancel', id]))));
  return {
    ...w,
    /** Gives the run's id. */
    async detach(task, args = ['--verify', 'true'], more = {}) {
      const { stdout, stderr, exitCode } = await w.gsa(['run', '--detach', ...args], { input: task, ...more });
      expect(exitCode, stderr).toBe(0);
      detached.push(stdout);
      return stdout;
    },
    /** Waits for the run's next request. */
    requestOf: async (id) => (await json(w.gsa(['wait', id, '--json']))).permission.request_id,
    /** The pid of the process that drives a run. */
    driverOf(id) {
      const [agent, number] = id.split('-');
      const { owner } = JSON.parse(readFileSync(`${w.sessionRoot}/agents/${agent}/runs/${number}.json`, 'utf8'));
      return Number(owner.split('-')[1]);
    },
  };
}

export const noTmux = !which.sync('tmux', { nothrow: true });

/** A shell in a real terminal, with `gsa` as a command. It has a tmux server of its own. */
export function terminal(w, { columns = 120, rows = 24, env = {} } = {}) {
  const options = {
    env: w.environment({ LANG: 'C.UTF-8', ...env }),
    cwd: w.workspace,
    encoding: 'utf8',
    stdio: 'pipe',
  };
  const tmux = (...args) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', path.join(w.root, 'tmux'), ...args.map(String)], options);
  tmux('new-session', '-d', '-x', columns, '-y', rows, 'bash', '--norc', '--noprofile');
  onTestFinished(() => tmux('kill-server'));
  const screen = () => tmux('capture-pane', '-p');
  const type = (line) => tmux('send-keys', '-l', `${line}\r`);
  type(`alias gsa=${shellQuote([process.execPath, MAIN].map(shellQuote).join(' '))}; clear`);
  return {
    tmux,
    screen,
    type,
    press: (...keys) => tmux('send-keys', ...keys),
    shows: (pattern) => expect.poll(screen, { interval: 100 }).toMatch(pattern),
    ask: (format) => tmux('display-message', '-p', format).trim(),
  };
}
