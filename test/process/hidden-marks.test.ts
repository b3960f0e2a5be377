// What macOS gives for system programs: the table comes from `ps`, and shows no marks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { endProcessesOf, RECORD_GROUP } from '../../src/process/processes.ts';
import { processTable, START_ERROR_MS } from '../../src/process/table.ts';
import { env, isRunning, lacksLinuxTools, lineReader, newOwner } from './support.ts';

vi.mock('../../src/process/table.ts', async (original) => {
  const table = await original();
  return { ...table, processTable: vi.fn(() => table.psTable('nobody')) };
});

/** Runs a line as Claude Code runs a Bash call, in a group of its own, and gives the pid of the orphan it leaves. */
const orphanOf = (shell, first) => shell.run(`pid=$(setsid sh -c '${first}; sleep 100 >&- & echo $!'); echo $pid`);
const groupFileOf = (shell) => shell.run('echo $SUBAGENT_PROCESS_GROUPS');
const timePasses = (milliseconds) => expect.poll(Date.now).toBeGreaterThan(Date.now() + milliseconds);

/** A `sleep` outside any tree, in a group of its own. */
async function startBystander({ leaderless }) {
  const script = leaderless ? 'sleep 100 & echo $!' : 'echo $$; exec sleep 100';
  const leader = spawn('sh', ['-c', script], { env, detached: true });
  const leaderExited = once(leader, 'exit');
  const pid = Number(await lineReader(leader.stdout)());
  onTestFinished(() => void (isRunning(pid) && process.kill(pid)));
  if (leaderless) await leaderExited;
  return { pid, group: leader.pid };
}

describe.skipIf(lacksLinuxTools)('with marks hidden', () => {
  describe.each([
    { way: 'endCommands', end: (shell) => shell.endCommands(), rootSurvives: true },
    { way: 'end', end: (shell) => shell.end(), rootSurvives: false },
    { way: 'endProcessesOf', end: (_, { owner, folder }) => endProcessesOf(owner, folder), rootSurvives: false },
  ])('$way', ({ end, rootSurvives }) => {
    test('ends an orphan by its recorded group', async () => {
      const owner = newOwner();
      const shell = await owner.startShell();
      const root = await shell.run('echo $$');
      const recorded = await orphanOf(shell, RECORD_GROUP);
      const unrecorded = await orphanOf(shell, ':');
      onTestFinished(() => void process.kill(Number(unrecorded)));
      await end(shell, owner);
      expect(isRunning(recorded)).toBe(false);
      expect(isRunning(unrecorded)).toBe(true);
      expect(isRunning(root)).toBe(rootSurvives);
    });

    test('spares the groups of bystanders that are planted in the file', async () => {
      const older = await startBystander({ leaderless: true });
      await timePasses(START_ERROR_MS + 100);
      const owner = newOwner();
      const shell = await owner.startShell();
      const led = await startBystander({ leaderless: false });
      const ownGroup = (await processTable('nobody')()).find(({ pid }) => pid === process.pid).group;
      writeFileSync(await groupFileOf(shell), `${older.group}\n${led.group}\n${ownGroup}\nnonsense\n`, { flag: 'a' });
      const orphan = await orphanOf(shell, RECORD_GROUP);
      await end(shell, owner);
      expect(isRunning(orphan)).toBe(false);
      expect(isRunning(older.pid)).toBe(true);
      expect(isRunning(led.pid)).toBe(true);
    });
  });

  test('a later process that has the id of the root is spared', async () => {
    const { owner, folder, startShell } = newOwner();
    const file = await groupFileOf(await startShell());
    await timePasses(2 * START_ERROR_MS + 100);
    const later = await startBystander({ leaderless: false });
    writeFileSync(file, `${later.group}\n`);
    await endProcessesOf(owner, folder);
    expect(isRunning(later.pid)).toBe(true);
  });

  test('endCommands leaves only the root in the file', async () => {
    const shell = await newOwner().startShell();
    await orphanOf(shell, RECORD_GROUP);
    await shell.endCommands();
    expect(readFileSync(await groupFileOf(shell), 'utf8')).toBe(`${await shell.run('echo $$')}\n`);
  });

  test('endCommands lists processes once when there is nothing to end', async () => {
    const shell = await newOwner().startShell();
    const list = vi.fn(processTable('nobody'));
    processTable.mockReturnValueOnce(list);
    await shell.endCommands();
    expect(list).toHaveBeenCalledOnce();
  });

  test('end ends the root even if processes cannot be listed', async () => {
    const shell = await newOwner().startShell();
    processTable.mockReturnValueOnce(() => Promise.reject(new Error('no ps')));
    await shell.end();
    expect(await shell.exited).toMatchObject({ signal: 'SIGKILL' });
  });
});
