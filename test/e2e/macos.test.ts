// The server's macOS code, on Linux. This shows that it holds together, and nothing of how a Mac takes the profile.
import { existsSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { hasProc, hasSandbox, MAIN, plan, ROOT, world } from '../support/product.ts';
import { programs, scratch } from '../support/scratch.ts';

const fixture = (name) => path.join(ROOT, 'test/fixtures', name);

async function macServer(w, sandboxExec) {
  return w.serve({
    command: [process.execPath, '--import', fixture('as-macos.js'), MAIN],
    env: {
      PATH: `${programs({ 'sandbox-exec': sandboxExec })}:${process.env.PATH}`,
      TMPDIR: scratch(),
      GSA_SANDBOX: undefined,
      GSA_SUPERVISOR: 'off',
    },
  });
}

const ATTEMPTS = `try() { if (eval "$2") >/dev/null 2>&1; then echo "$1 yes"; else echo "$1 no"; fi; }
try workspace 'echo made > made'
try mktemp 'echo > "$(mktemp -d)/file"'
try xcrun 'touch "$xcrun_db"'
try git 'git status'
try key 'grep real "$HOME/.ssh/id_rsa"'
try records 'cat "$HOME"/.gsa-sessions/agents/*/agent.json'
try home 'touch "$HOME/planted"'
cat <<END
$PROFILE_START
END`;
const OUTCOME =
  'workspace yes\nmktemp yes\nxcrun yes\ngit yes\nkey no\nrecords no\nhome no\n(version 1)\n(deny default';

test.skipIf(!hasProc || !hasSandbox).each(['auto', 'none'])(
  'as macOS, a run is confined by the profile, verified, landed and continued (isolation %s)',
  { timeout: 180_000 },
  async (isolation) => {
    const w = await world({ files: { 'attempts.sh': ATTEMPTS }, homeFiles: { '.ssh/id_rsa': 'not a real key' } });
    const server = await macServer(w, `exec '${process.execPath}' '${fixture('sandbox-exec.js')}' "$@"`);
    expect((await server.call('glm_list')).setup).toMatchObject({ ready: true, sandbox: 'sandbox-exec' });

    const verification = 'bash attempts.sh > "$GATES/verified"';
    const run = await server.run(plan('bash attempts.sh'), { isolation, verification });
    expect(run).toMatchObject({ state: 'completed', changed_files: ['made'] });
    expect(w.results()[0].trim()).toBe(OUTCOME);
    expect(w.text('../gates/verified').trim()).toBe(OUTCOME);
    expect(existsSync(path.join(w.home, 'planted'))).toBe(false);

    const next = await server.next(run, plan('echo more > more', 'sleep 6005 >/dev/null 2>&1 &'));
    expect(next).toMatchObject({ state: 'completed', changed_files: ['more'] });
    expect(w.text('more')).toBe('more\n');
    await server.close();
    await expect.poll(w.processes).toEqual([]);
  },
);

test.skipIf(!hasProc)('as macOS, a sandbox-exec that confines nothing refuses the run', async () => {
  const w = await world();
  const server = await macServer(w, 'shift 2; exec "$@"');
  await expect(server.run('Do it.')).rejects.toThrow(/sandbox-exec.*does not confine.*GSA_SANDBOX/);
  expect(w.requests).toEqual([]);
});
