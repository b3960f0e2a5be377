import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withPatientReaders } from '../../src/verify/pipelines.ts';
import { scratch } from '../support/scratch.ts';

function run(script, cwd) {
  const { status, stdout } = spawnSync('bash', ['-o', 'pipefail', '-c', script], { cwd, encoding: 'utf8', input: '' });
  return { status, stdout };
}

const loud = (code) => `node -e "process.stdout.write('ok\\n'.repeat(1e6), () => process.exit(${code}))"`;

test.each([
  ['seq 1000000 | grep -q 42', 0],
  ['! seq 1000000 | grep -q 42', 1],
  ['seq 1000000 | grep -q x', 1],
  ['seq 1000000 | cat | head -n 1 && true', 0],
  ['test "$(seq 1000000 | head -n 1 || echo broken)" = 1', 0],
  ['yes | head -n 1', 0],
  ['while :; do echo a; done | grep -q a', 0],
  [`${loud(0)} | head -n 1`, 0],
  [`${loud(3)} | head -n 1`, 3],
  [`${loud(3)} | grep -q ok`, 3],
  [`${loud(3)} 2>&1 | tail -n 1`, 3],
  ['cat <<E | grep -q é\né\nE', 0],
  ['set -e; { false; true; } | cat', 1],
  ['echo a | while read -r x; do exit 7; done', 7],
  ['echo `echo a | cat` | grep -q a', 0],
])('%s exits %i', (script, status) => {
  expect(run(withPatientReaders(script), scratch()).status).toBe(status);
});

test('a script whose readers read all gives the same output and status as before', () => {
  const { script } = fc.letrec((tie) => ({
    stage: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom('{ cat; echo "é | x"; }', 'cat', 'sort', '(cat; exit 3)', "sed 's/a/|/' 2>&1", 'wc -l'),
      tie('script').map((inner) => `{ cat; echo "$( ${inner} )"; }`),
    ),
    pipeline: fc
      .tuple(fc.constantFrom('echo a', '! echo b'), fc.array(tie('stage'), { maxLength: 3 }))
      .map(([first, rest]) => [first, ...rest].join(' | ')),
    script: fc
      .tuple(tie('pipeline'), fc.constantFrom(' && ', ' || ', '; ', '\n'), tie('pipeline'))
      .map((parts) => parts.join('')),
  }));
  const cwd = scratch();
  fc.assert(
    fc.property(script, (text) => void expect(run(withPatientReaders(text), cwd)).toEqual(run(text, cwd))),
    { seed: 12, numRuns: 30 },
  );
});
