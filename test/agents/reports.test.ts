import fc from 'fast-check';
import { expect, test } from 'vitest';
import { reportRun, reportRuns } from '../../src/agents/operations/report.ts';
import { summariseFiles } from '../../src/agents/reports/files.ts';
import { compactJson } from '../../src/common/text.ts';

const text = fc.tuple(fc.constantFrom('x', '"', '\x01', '😀'), fc.nat(9000)).map(([unit, count]) => unit.repeat(count));
const paths = fc.tuple(fc.nat(200), fc.nat(300)).map(([count, length]) => Array(count).fill('p'.repeat(length + 1)));
const run = fc
  .record({
    result: text,
    error: text,
    command: text,
    output: text,
    changedFiles: paths,
    checksChanged: paths,
    conflicts: paths,
    install: paths,
    notes: paths,
  })
  .map(({ output, ...parts }) => ({
    ...parts,
    agentId: 'abcdefgh',
    number: 100,
    state: 'completed_unverified',
    createdAt: 0,
    activeAt: 1e7,
    changedCount: 5000,
    denied: 10,
    verification: { passed: false, exitCode: 127, output },
    usage: { input: 1e8, output: 1e7, cache_read: 1e9, cache_write: 1e6, steps: 400, cost_usd: 1.23456789 },
  }));
const parts = {
  settings: { summaryTokens: 2000 },
  store: {
    agent: () => ({ name: 'n'.repeat(60) }),
    ledger: () => ({ waiting: [{ run: 1 }] }),
    isClosed: () => false,
    team: () => undefined,
  },
};

test('one run never takes more than 10,000 characters', () => {
  fc.assert(
    fc.property(run, (record) => {
      expect(compactJson(reportRun(parts, record)).length).toBeLessThanOrEqual(10_000);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('up to 64 runs share 24,000 characters, and each keeps its id and its verdict', () => {
  fc.assert(
    fc.property(run, fc.constantFrom(2, 10, 64), (record, count) => {
      const reply = reportRuns(parts, Array(count).fill(record));
      expect(compactJson(reply).length).toBeLessThanOrEqual(24_000);
      expect(reply.runs).toMatchObject(
        Array(count).fill({ run_id: 'abcdefgh-100', state: record.state, verification: { exit_code: 127 } }),
      );
    }),
    { seed: 1, numRuns: 15 },
  );
});

test('a summary of files is short, and its counts add up', () => {
  const file = fc.array(fc.constantFrom(...'abcdefghijklmn'), { minLength: 1, maxLength: 8 });
  const files = fc.uniqueArray(
    file.map((names) => names.join('/')),
    { minLength: 51, maxLength: 400 },
  );
  fc.assert(
    fc.property(files, fc.nat(3), (stored, unstored) => {
      const total = stored.length + unstored;
      const { changed_files, changed_files_count } = summariseFiles(stored, 5000, { total });
      const counts = changed_files.map((entry) => Number(/\((\d+) \w+\)$/.exec(entry)?.[1] ?? 1));
      expect(counts.reduce((sum, count) => sum + count)).toBe(total);
      expect(changed_files_count).toBe(total);
      expect(changed_files.length).toBeLessThanOrEqual(11);
    }),
    { seed: 1 },
  );
});

test('a summary names the deepest folders that fit, and the stray files', () => {
  const many = (folder) => Array.from({ length: 30 }, (_, n) => `${folder}/${n}.js`);
  expect(summariseFiles(['package.json', ...many('src/api'), ...many('src/ui')], 5000).changed_files).toEqual([
    'package.json',
    'src/api/ (30 files)',
    'src/ui/ (30 files)',
  ]);
});
