import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { findProgram, pathFolders } from '../../src/common/programs.ts';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { writeFiles } from '../support/scratch.ts';

export const sandbox = await openSandbox('auto', process.env);
export const noBubblewrap = sandbox.kind !== 'bubblewrap';
export const hasOverlays = !noBubblewrap && spawnSync('bwrap', ['--help']).stdout.includes('--overlay');
export const lacks = (program) => !findProgram(program, pathFolders(process.env.PATH));

/** The sandbox replaces `/tmp` and hides `/var/tmp`, so the two take different paths through it. */
export const PLACES = ['/tmp', '/var/tmp'];

/** A scratch machine: `home`, `home/code/app` as the workspace, and a session root with two agents. */
export function machine(files = {}, place = '/var/tmp') {
  const root = realpathSync(mkdtempSync(path.join(place, 'gsa-test-')));
  onTestFinished(() => {
    spawnSync('chmod', ['-R', 'u+w', root]);
    rmSync(root, { recursive: true, force: true, maxRetries: 10 });
  });
  const home = path.join(root, 'home');
  const workspace = path.join(home, 'code/app');
  const sessionRoot = path.join(home, '.gsa-sessions');
  const temp = path.join(sessionRoot, 'agents/a/tmp');
  const own = path.join(sessionRoot, 'agents/a/claude-home');
  for (const folder of [workspace, temp, own]) mkdirSync(folder, { recursive: true });
  writeFiles(home, { '.gsa-sessions/agents/b/transcript': 'SECRET', ...files });

  const env = {
    PATH: process.env.PATH,
    HOME: home,
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? path.join(homedir(), '.rustup'),
    ...(process.env.PYENV_ROOT && { PYENV_ROOT: process.env.PYENV_ROOT }),
    GIT_AUTHOR_NAME: 'Test',
    GIT_COMMITTER_NAME: 'Test',
    EMAIL: 'test@example.invalid',
  };
  const confinement = (changes = {}) => ({
    ...{ cwd: changes.workspace ?? workspace, workspace, readOnly: false, temp, home, sessionRoot },
    ...{ writable: [own], readable: [], serverEnv: {}, keepsDownloads: true },
    ...changes,
    env: { ...env, ...changes.env },
  });
  const wrap = (script, changes = {}) => sandbox.wrap(['/bin/sh', '-ec', script], confinement(changes));
  const run = (script, changes = {}) => {
    const { command, env } = wrap(script, changes);
    const { status, stdout, stderr } = spawnSync(command[0], command.slice(1), { env, encoding: 'utf8' });
    return { status, stdout, stderr };
  };
  /** The output of a script that must succeed. */
  const ok = (script, changes = {}) => {
    const { status, stdout, stderr } = run(script, changes);
    if (status !== 0) throw new Error(`${script} exited with ${status}:\n${stdout}${stderr}`);
    return stdout.trim();
  };
  /** Those of the commands that succeed. */
  const succeeding = (commands, changes = {}) => {
    const script = commands.map((command, index) => `if (${command}) >/dev/null 2>&1; then echo ${index}; fi`);
    return ok(script.join('\n'), changes)
      .split('\n')
      .filter(Boolean)
      .map((index) => commands[index]);
  };
  const read = (name) => readFileSync(path.resolve(home, name), 'utf8');
  return { root, home, workspace, sessionRoot, temp, own, confinement, wrap, run, ok, succeeding, read };
}
