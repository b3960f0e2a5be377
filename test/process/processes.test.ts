import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { psTable } from '../../src/sandbox/process-table.ts';
import { endTagged, spawnTagged } from '../../src/sandbox/processes.ts';
import { startWatchdog } from '../../src/sandbox/watchdog.ts';
import { scratch } from '../support/scratch.ts';
import { bundle } from './bundle.ts';
import { lacks, machine, noBubblewrap } from './machine.ts';

const env = { PATH: process.env.PATH };
const linuxOnly = process.platform !== 'linux' || lacks('setsid') || lacks('prlimit') || lacks('perl');

/** Starts a command that prints when it is ready. Its output closes only when all its descendants have gone. */
async function start(tag, command, options = { cwd: scratch(), env }) {
  const child = spawnTagged(tag, command, options);
  onTestFinished(() => endTagged(tag, 0));
  const closed = once(child.stdout, 'close');
  await once(child.stdout, 'data');
  return { child, closed };
}

const perl = (code) => `perl -e '$|=1; $SIG{TERM}="IGNORE"; ${code}'`;
const SURVIVORS = {
  'a plain command': 'echo up; sleep 100',
  'one that ignores SIGTERM': 'trap "" TERM; echo up; sleep 100',
  'a stopped one': 'sleep 100 & kill -STOP $!; echo up; wait',
  'a double-forked daemon': '(setsid sh -c "echo up; exec sleep 100" &)',
  'a daemon with a cleared environment': '(setsid env -i /bin/sh -c "sleep 0.1; echo up; exec sleep 100" &)',
  'a daemon with a new title': `(setsid ${perl('$0="x" x 9000; print "up"; sleep 100')} &)`,
  'one that keeps forking': 'trap "" TERM; echo up; for i in $(seq 500); do setsid sleep 100 & sleep 0.002; done',
  'one that keeps changing its pid': `(setsid ${perl('print "up"; $t=time+100; while (time<$t) { exit if fork; select(undef,undef,undef,0.001) }')} &)`,
};

describe.skipIf(linuxOnly)('endTagged', () => {
  test.each(Object.keys(SURVIVORS))('ends %s', async (name) => {
    const tag = `${randomUUID()}.a`;
    const { closed } = await start(tag, ['sh', '-c', SURVIVORS[name]]);
    await endTagged(tag, 50);
    await expect(closed).resolves.toBeDefined();
  });

  test.skipIf(noBubblewrap).each(Object.keys(SURVIVORS))('ends %s inside bubblewrap', async (name) => {
    const m = machine();
    const tag = `${randomUUID()}.a`;
    const wrapped = m.wrap(`${SURVIVORS[name]}; sleep 100`);
    const { closed } = await start(tag, wrapped.command, { cwd: m.workspace, env: wrapped.env });
    await endTagged(tag, 50);
    await expect(closed).resolves.toBeDefined();
  });

  test('ends one tag, or all of one owner, and nothing else', async () => {
    const owner = randomUUID();
    const tags = [`${owner}.a`, `${owner}.ab`, `${owner}x.a`];
    const children = await Promise.all(
      tags.map(async (tag) => (await start(tag, ['sh', '-c', 'echo up; exec cat'])).child),
    );
    // It has the tag in its arguments and in another variable.
    const bystander = spawn('sh', ['-c', 'cat', `SUBAGENT_PROCESS_TAG=${tags[0]}`], {
      env: { ...env, NOTE: `see SUBAGENT_PROCESS_TAG=${tags[0]}` },
      detached: true,
    });
    onTestFinished(() => void bystander.stdin.end());
    const answers = async (child) => child.stdin.write('here') && String(await once(child.stdout, 'data'));

    await endTagged(tags[0]);
    await expect.poll(() => children[0].signalCode).toBe('SIGTERM');
    expect(await answers(children[1])).toBe('here');
    await endTagged(owner);
    await expect.poll(() => children[1].signalCode).toBe('SIGTERM');
    expect([await answers(children[2]), await answers(bystander)]).toEqual(['here', 'here']);
  });

  test('ends a command that has only just been started', async () => {
    for (let round = 0; round < 20; round++) {
      const tag = `${randomUUID()}.a`;
      const exited = once(spawnTagged(tag, ['sleep', '100'], { cwd: '/', env }), 'exit');
      await endTagged(tag);
      expect(await exited).toEqual([null, 'SIGTERM']);
    }
  });
});

test('a missing program is an error of the spawn', async () => {
  const [error] = await once(spawnTagged('owner.a', ['no-such-program'], { cwd: '/', env }), 'error');
  expect(error.code).toBe('ENOENT');
});

test.skipIf(!existsSync('/bin/ps'))('ps finds a tagged process where there is no /proc', async () => {
  const owner = randomUUID();
  const { child } = await start(`${owner}.a`, [process.execPath, '-e', 'console.log(1); process.stdin.resume()']);
  const marked = (await psTable(owner)()).filter((entry) => entry.marked);
  expect(marked).toMatchObject([{ pid: child.pid, parent: process.pid, group: child.pid, running: true }]);
});

describe('the watchdog', () => {
  const owner = (folder) =>
    bundle(
      folder,
      `import { endTagged, spawnTagged } from './sandbox/processes.ts';
       import { startWatchdog } from './sandbox/watchdog.ts';
       const [, program, mode, id] = process.argv;
       if (mode === 'reap') await endTagged(id);
       else if (mode === 'serve') {
         startWatchdog([process.execPath, program, 'reap', id], process.env);
         const script = 'trap "echo ended > ended; exit" TERM; echo up; sleep 100 & wait';
         spawnTagged(id + '.a', ['sh', '-c', script], { cwd: '.', env: process.env }).stdout.pipe(process.stdout);
       } else {
         const watchdog = startWatchdog(['sh', '-c', 'env > tmp-$0; mv tmp-$0 $0', mode], process.env);
         if (mode === 'dismissed') { watchdog.dismiss(); process.exit(); }
       }`,
    );

  test('cleans up after its owner’s whole group is killed', async () => {
    const folder = scratch();
    const id = randomUUID();
    onTestFinished(() => endTagged(id, 0));
    const server = spawn(process.execPath, [owner(folder), 'serve', id], { cwd: folder, env, detached: true });
    await once(server.stdout, 'data');
    process.kill(-server.pid, 'SIGKILL');
    await expect.poll(() => existsSync(`${folder}/ended`)).toBe(true);
  });

  test('lets its owner exit, holds no key, and does nothing once dismissed', async () => {
    const folder = scratch();
    const program = owner(folder);
    const options = { cwd: folder, env: { ...env, GLM_API_KEY: 'k3y-of-the-account', PLAIN: 'kept' } };
    for (const mode of ['dismissed', 'exited']) execFileSync(process.execPath, [program, mode], options);
    await expect.poll(() => existsSync(`${folder}/exited`)).toBe(true);
    expect(readFileSync(`${folder}/exited`, 'utf8')).toContain('PLAIN=kept');
    expect(readFileSync(`${folder}/exited`, 'utf8')).not.toContain('k3y');
    expect(existsSync(`${folder}/dismissed`)).toBe(false);
  });

  test('may be dismissed twice', () => {
    const watchdog = startWatchdog(['true'], env);
    watchdog.dismiss();
    expect(() => watchdog.dismiss()).not.toThrow();
  });
});
