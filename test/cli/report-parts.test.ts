import { chmodSync, renameSync, rmSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readPatch } from '../../src/cli/report/patch.ts';
import { marksOf, timelineOf } from '../../src/cli/report/timeline.ts';
import { commitAll, git, scratch, writeFiles } from '../support/scratch.ts';

const patchOf = (folder) => {
  git(folder, 'add', '-A');
  return git(folder, '-c', 'core.quotePath=false', 'diff', '--cached', '--find-renames=100%');
};

test("a patch gives each file's name and what happened to it", () => {
  const folder = commitAll(scratch({ gone: '1\n', 'old name': '2\n', 'run.sh': '3\n' }));
  rmSync(`${folder}/gone`);
  renameSync(`${folder}/old name`, `${folder}/renamed`);
  chmodSync(`${folder}/run.sh`, 0o755);
  writeFiles(folder, { 'a b/é b/c': '4\n', 'logo.png': '\0', 'q"': '' });
  expect(readPatch(patchOf(folder))).toMatchObject([
    { name: 'a b/é b/c', traits: ['new'] },
    { name: 'gone', traits: ['deleted'] },
    { name: 'logo.png', traits: ['new', 'binary'] },
    { name: '"q\\""', traits: ['new'] },
    { name: 'renamed', traits: ['renamed from old name'] },
    { name: 'run.sh', traits: ['mode 755'] },
  ]);
});

test('each line of a patch has its number, whatever it looks like', () => {
  const line = fc.constantFrom('a', 'b', '', '++ b/x', '-- a/x', '@@ -1 +1 @@', 'diff --git a/x b/x', '\\', 'c\r');
  const text = fc.array(line, { maxLength: 30 });
  const pairs = fc.sample(fc.record({ before: text, after: text }), { seed: 1, numRuns: 100 });
  const files = (side) => Object.fromEntries(pairs.map((pair, name) => [name, `${pair[side].join('\n')}\nend`]));
  const folder = commitAll(scratch(files('before')));
  writeFiles(folder, files('after'));
  const patch = patchOf(folder);

  const read = readPatch(patch);
  expect(read.length).toBe(git(folder, 'diff', '--cached', '--name-only').trim().split('\n').length);
  const [before, after] = [files('before'), files('after')];
  for (const { name, lines } of read) {
    for (const { kind, text, number } of lines.filter((each) => each.number))
      expect(text.slice(1)).toBe((kind === 'removed' ? before : after)[name].split('\n')[number - 1]);
  }
  fc.assert(
    fc.property(fc.nat(patch.length), (cut) => {
      const whole = readPatch(patch.slice(0, cut)).slice(0, -2);
      expect(whole).toEqual(read.slice(0, whole.length));
    }),
    { seed: 1, numRuns: 20 },
  );
});

test("a step holds its own call's events, and what the model said before it", () => {
  const call = (id) => ({ type: 'call', id, tool: 'Bash', input: { command: id } });
  const verdict = (id, decision) => ({ type: 'verdict', id, decision, by: 'guard' });
  const entries = timelineOf([
    { type: 'message', text: 'Two at once.' },
    call('a'),
    call('b'),
    verdict('b', 'allow'),
    verdict('connect example.invalid', 'escalate'),
    verdict('a', 'deny'),
    verdict('connect example.invalid', 'allow'),
    { type: 'result', id: 'b', text: 'of b', failed: true },
    { type: 'result', id: 'a', text: 'of a', failed: true },
    { type: 'message', text: 'Done.' },
  ]);
  expect(entries).toMatchObject([
    { said: 'Two at once.', input: { command: 'a' }, result: { text: 'of a' } },
    { said: undefined, input: { command: 'b' }, result: { text: 'of b' } },
    { tool: 'Network', input: { host: 'example.invalid' } },
    { type: 'message', text: 'Done.' },
  ]);
  expect(entries.slice(0, 3).map(marksOf)).toEqual([
    { denied: true, escalated: false, failed: false },
    { denied: false, escalated: false, failed: true },
    { denied: false, escalated: true, failed: false },
  ]);
});
