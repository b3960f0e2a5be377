import { existsSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { judge } from '../../src/guard/judge.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

/** A workspace with a home folder and a session root beside it, all under a scratch folder as in /tmp. */
export function project(files = {}, overrides = {}) {
  const root = scratch({ 'home/.ssh/id_rsa': '', 'home/notes.txt': '', 'repo/README.md': '', 'state/tmp/keep': '' });
  const [workspace, home, sessionRoot, temp] = ['repo', 'home', 'state', 'state/tmp'].map((name) =>
    path.join(root, name),
  );
  writeFiles(workspace, files);
  const env = { HOME: home, TMPDIR: temp, PATH: '/usr/bin:/bin' };
  const scope = {
    workspace,
    home,
    sessionRoot,
    scratch: [temp, '/tmp', root],
    readOnly: false,
    shell: true,
    env,
    ...overrides,
  };
  return {
    ...scope,
    scope,
    bash: (command) => judge({ tool: 'Bash', input: { command } }, scope),
    tool: (tool, input) => judge({ tool, input }, scope),
    link: (name, target) => symlinkSync(target, path.join(workspace, name)),
  };
}

/** A `project` in a private copy, where the user has changed `src/index.ts` and added `notes/todo.txt`. */
export function confined(files = {}, limits = {}, overrides = {}) {
  const copy = project({ 'src/index.ts': '', 'src/other.ts': '', 'notes/todo.txt': '', ...files }, overrides);
  const at = (name) => path.join(copy.workspace, name);
  copy.scope.confined = {
    reachesServices: false,
    ownProcesses: true,
    isUsers: existsSync,
    uncommitted: () => ({ changed: [at('src/index.ts')], added: [at('notes/todo.txt')] }),
    ...limits,
  };
  return copy;
}
