import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { endProcessesOf, RECORD_GROUP } from '../../src/process/processes.ts';
import { psTable } from '../../src/process/table.ts';
import { bundle } from '../sandbox/bundle.ts';
import { scratch } from '../support/scratch.ts';
import { env, isRunning, KINDS, lacksLinuxTools, lineReader, newOwner } from './support.ts';

const perl = (code) => `perl -e '$|=1; $SIG{TERM}="IGNORE"; ${code}'`;
/** Each prints a line once it is hard to end. */
const SURVIVORS = {
  'a plain command': 'echo up; sleep 100',
  'one that ignores SIGTERM': 'trap "" TERM; echo up; sleep 100',
  'a stopped one': 'sleep 100 & kill -STOP $!; echo up; wait',
  'an orphan with a cleared environment': '(env -i /bin/sh -c "echo up; exec sleep 100" &)',
  'a double-forked daemon': '(setsid sh -c "echo up; exec sleep 100" &)',
  'a daemon with a cleared environment': '(setsid env -i /bin/sh -c "echo up; exec sleep 100" &)',
  'a daemon with a new title': `(setsid ${perl('$0="x" x 9000; print "up\\n"; sleep 100')} &)`,
  'one that keeps forking': 'trap "" TERM; echo up; for i in $(seq 500); do setsid sleep 100 & sleep 0.005; done',
  'one that keeps changing its pid': `(setsid ${perl('print "up\\n"; $t=time+100; while (time<$t) { exit if fork; select(undef,undef,undef,0.001) }')} &)`,
};

/** Starts a background job whose processes all hold one file lock, which is thus free only when all have gone. */
async function startJob(shell, cwd, script) {
  await shell.run(`(flock 9; ${script}) 9>lock &`);
  return { isAlive: () => spawnSync('flock', ['-n', 'lock', 'true'], { cwd }).status !== 0 };
}

for (const { kind, contained, unavailable } of KINDS) {
  describe.skipIf(unavailable)(kind, () => {
    test.each(Object.keys(SURVIVORS))('end ends %s', async (name) => {
      const { cwd, startShell } = newOwner();
      const shell = await startShell({ contained });
      const job = await startJob(shell, cwd, SURVIVORS[name]);
      expect(job.isAlive()).toBe(true);
      await shell.end();
      expect(job.isAlive()).toBe(false);
      expect(shell.running).toBe(false);
    });

    test.each(Object.keys(SURVIVORS))('endCommands ends %s, and the program goes on', async (name) => {
      const { cwd, startShell } = newOwner();
      const shell = await startShell({ contained });
      const job = await startJob(shell, cwd, SURVIVORS[name]);
      expect(job.isAlive()).toBe(true);
      await shell.endCommands();
      expect(job.isAlive()).toBe(false);
      expect(await shell.run('echo here')).toBe('here');
    });

    test('end ends a daemon whose root has exited', async () => {
      const { cwd, startShell } = newOwner();
      const shell = await startShell({ contained });
      const job = await startJob(shell, cwd, SURVIVORS['a daemon with a cleared environment']);
      shell.stdin.write('exit 3\n');
      expect(await shell.exited).toEqual({ code: 3 });
      await shell.end();
      await expect.poll(job.isAlive).toBe(false);
    });

    test('a program gets one SIGTERM, and its last words are read', async () => {
      const script = `let signals = 0;
        process.on('SIGTERM', () => { signals++; setTimeout(() => { console.log(signals); process.exit(); }, 20); });
        console.log('up'); process.stdin.resume();`;
      const tree = newOwner().start([process.execPath, '-e', script], { contained });
      await tree.nextLine();
      await tree.end();
      expect(await tree.nextLine()).toBe('1');
    });

    test('endCommands spares what ran at markReady, and ends nothing before it', async () => {
      const tree = newOwner().start(['sh', '-c', 'cat | cat'], { contained });
      const echo = () => tree.stdin.write('here\n') && tree.nextLine();
      await echo();
      await tree.endCommands();
      await tree.markReady();
      await tree.endCommands();
      expect(await echo()).toBe('here');
    });

    test('end ends a command that has only just been started', async () => {
      const { start } = newOwner();
      for (let round = 0; round < 10; round++) {
        const tree = start(['sleep', '100'], { contained });
        await tree.end();
        expect(tree.running).toBe(false);
        expect((await tree.exited).code).toBeGreaterThan(128);
      }
    });
  });
}

describe('a tree', () => {
  test('gets the given environment and none of ours', async () => {
    const { processes, cwd } = newOwner();
    const output = await text(processes.start(['env'], { cwd, env: { ...env, PLAIN: 'kept' } }).stdout);
    const names = output.match(/^\w+/gm).sort();
    expect(names).toEqual(['PATH', 'PLAIN', 'SUBAGENT_PROCESS_GROUPS', 'SUBAGENT_PROCESS_TAG']);
  });

  test('has delivered all its output when it has exited', async () => {
    const { processes, cwd } = newOwner();
    const tree = processes.start(['sh', '-c', 'head -c 300000 /dev/zero >&2; kill -KILL $$'], { cwd, env });
    let bytes = 0;
    tree.stderr.on('data', (chunk) => (bytes += chunk.length));
    expect(await tree.exited).toEqual({ code: 137, signal: 'SIGKILL' });
    expect(bytes).toBe(300000);
  });

  test.each([
    { cause: 'a missing program', command: ['no-such-program'], error: /ENOENT/ },
    { cause: 'a missing folder', command: ['true'], options: { cwd: '/no/such/folder' }, error: /no\/such\/folder/ },
    { cause: 'a null byte', command: ['echo', 'a\0b'], error: /null byte/ },
    { cause: 'an oversized argument', command: ['echo', 'x'.repeat(2 ** 22)], error: /E2BIG/ },
  ])('fails to start with $cause', async ({ command, options, error }) => {
    const { start, folder } = newOwner();
    const tree = start(command, options);
    tree.stdin.write('unheard');
    expect(tree.running).toBe(false);
    expect(await tree.exited).toEqual({ code: 127, error: expect.stringMatching(error) });
    await tree.end();
    expect(readdirSync(folder)).toEqual([]);
  });

  test('outlives a write to its closed input', async () => {
    const tree = newOwner().start(['sh', '-c', 'exec <&-; echo up; exec sleep 100']);
    await tree.nextLine();
    expect(await new Promise((resolve) => tree.stdin.write('unheard', resolve))).toMatchObject({ code: 'EPIPE' });
    expect(tree.running).toBe(true);
    await tree.end();
    expect(await tree.exited).toEqual({ code: 143, signal: 'SIGTERM' });
  });

  test('keeps its file in a private folder until it ends, which it may do twice', async () => {
    const { startShell, folder } = newOwner();
    const shell = await startShell();
    expect(statSync(folder).mode & 0o777).toBe(0o700);
    expect(readdirSync(folder)).toHaveLength(1);
    await Promise.all([shell.end(), shell.endCommands(), shell.end()]);
    expect(readdirSync(folder)).toEqual([]);
    expect(shell.stdout.destroyed).toBe(true);
  });

  test('starts and ends although its folder cannot be made', async () => {
    const shell = await newOwner({ folder: `${scratch({ file: '' })}/file/groups` }).startShell();
    await shell.end();
    expect(await shell.exited).toMatchObject({ signal: 'SIGTERM' });
  });

  test.each([
    { path: 'has no ps or pgrep', programs: [] },
    { path: 'has a project’s own ps and pgrep', programs: ['ps', 'pgrep'] },
  ])('ends when our PATH $path', async ({ programs }) => {
    const bin = scratch(Object.fromEntries(programs.map((name) => [name, '#!/bin/sh\n: >"$0.ran"; exit 1'])));
    for (const name of programs) chmodSync(`${bin}/${name}`, 0o755);
    const shell = await newOwner().startShell();
    vi.stubEnv('PATH', bin);
    onTestFinished(() => void vi.unstubAllEnvs());
    await shell.end();
    expect(await shell.exited).toMatchObject({ signal: 'SIGTERM' });
    expect(readdirSync(bin)).toHaveLength(programs.length);
  });
});

test.skipIf(lacksLinuxTools)('ending a tree, or all of one owner, ends nothing else', async () => {
  const { owner, folder, startShell } = newOwner();
  const first = await startShell();
  const second = await startShell();
  const neighbour = await newOwner({ owner: `${owner}x`, folder }).startShell();
  const mark = `SUBAGENT_PROCESS_TAG=${await first.run('echo $SUBAGENT_PROCESS_TAG')}`;
  // It has the tag in its arguments and in another variable.
  const bystander = spawn('sh', ['-c', 'cat', mark], { env: { ...env, NOTE: `see ${mark}` }, detached: true });
  onTestFinished(() => void bystander.stdin.end());

  await first.end();
  expect(await second.run('echo here')).toBe('here');
  await endProcessesOf(owner, folder);
  expect(await second.exited).toMatchObject({ signal: 'SIGTERM' });
  expect(await neighbour.run('echo here')).toBe('here');
  expect(isRunning(bystander.pid)).toBe(true);
  expect(readdirSync(folder)).toEqual([expect.stringContaining(`${owner}x.`)]);
});

test('close ends every tree, even one that starts meanwhile', async () => {
  const { processes, start } = newOwner();
  const early = start(['sleep', '100']);
  const closed = processes.close();
  const late = start(['sleep', '100']);
  await closed;
  expect({ early: early.running, late: late.running }).toEqual({ early: false, late: false });
});

test.skipIf(!existsSync('/bin/ps'))('ps finds a marked process where there is no /proc', async () => {
  const { owner, start } = newOwner();
  const pid = Number(await start([process.execPath, '-p', 'process.stdin.resume(); process.pid']).nextLine());
  const marked = (await psTable(owner)()).filter((entry) => entry.marked);
  expect(marked).toMatchObject([{ pid, parent: process.pid, group: pid, running: true }]);
  expect(Math.abs(Date.now() - marked[0].started)).toBeLessThan(60_000);
});

test.each([
  { file: 'is not named', variables: {} },
  { file: 'is missing', variables: { SUBAGENT_PROCESS_GROUPS: '/no/such/file' } },
  { file: 'is unwritable', variables: { SUBAGENT_PROCESS_GROUPS: '/proc/version' } },
])('RECORD_GROUP is silent when the file $file', ({ variables }) => {
  const result = spawnSync('/bin/sh', ['-euc', `${RECORD_GROUP}\necho $?`], { env: variables, encoding: 'utf8' });
  expect(result).toMatchObject({ status: 0, stdout: '0\n', stderr: '' });
});

describe('the watchdog', () => {
  const ownerProgram = (folder) =>
    bundle(
      folder,
      `import { endProcessesOf, Processes } from './process/processes.ts';
       const [, program, mode, owner] = process.argv;
       const env = { PATH: process.env.PATH, PLAIN: 'kept' };
       if (mode === 'reap') await endProcessesOf(owner, 'groups');
       else if (mode === 'serve') {
         const watchdog = [process.execPath, program, 'reap', owner];
         const script = 'trap "echo ended > ended; exit" TERM; echo up; sleep 100 & wait';
         const processes = new Processes({ owner, folder: 'groups', watchdog, env });
         processes.start(['sh', '-c', script], { cwd: '.', env }).stdout.pipe(process.stdout);
       } else {
         const watchdog = ['sh', '-c', 'env > tmp-$0; mv tmp-$0 $0', mode];
         const processes = new Processes({ owner, folder: 'groups', watchdog, env });
         if (mode !== 'unused') await processes.start(['true'], { cwd: '.', env }).end();
         if (mode === 'closed') { await processes.close(); await processes.close(); process.exit(); }
       }`,
    );

  test('cleans up after its owner’s whole group is killed', async () => {
    const { owner, cwd } = newOwner();
    onTestFinished(() => endProcessesOf(owner, `${cwd}/groups`));
    const server = spawn(process.execPath, [ownerProgram(cwd), 'serve', owner], { cwd, env, detached: true });
    await lineReader(server.stdout)();
    process.kill(-server.pid, 'SIGKILL');
    await once(server, 'exit');
    await expect.poll(() => existsSync(`${cwd}/ended`)).toBe(true);
    await expect.poll(() => readdirSync(`${cwd}/groups`)).toEqual([]);
  });

  test('lets its owner exit, holds no key, and runs only between the first tree and close', async () => {
    const { owner, cwd } = newOwner();
    const program = ownerProgram(cwd);
    const options = { cwd, env: { ...env, GLM_API_KEY: 'k3y-of-the-account' } };
    for (const mode of ['unused', 'closed', 'exited']) execFileSync(process.execPath, [program, mode, owner], options);
    await expect.poll(() => existsSync(`${cwd}/exited`)).toBe(true);
    expect(readFileSync(`${cwd}/exited`, 'utf8')).toContain('PLAIN=kept');
    expect(readFileSync(`${cwd}/exited`, 'utf8')).not.toContain('k3y');
    expect(readdirSync(cwd).sort()).toEqual(['exited', 'groups', 'program.mjs']);
  });
});
