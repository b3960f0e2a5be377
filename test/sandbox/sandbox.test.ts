import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isInside } from '../../src/common/paths.ts';
import { resolveRules } from '../../src/sandbox/rules.ts';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { programs } from '../support/scratch.ts';
import { machine } from './machine.ts';

test('switched off, a command gets only its own temporary folder', async () => {
  const sandbox = await openSandbox('off', process.env);
  const m = machine();
  expect(sandbox).toMatchObject({ kind: 'none', problem: undefined });
  expect(sandbox.wrap(['ls'], m.confinement())).toMatchObject({
    command: ['ls'],
    env: { TMPDIR: m.temp },
  });
});

test.skipIf(process.platform !== 'linux').each([
  ['is missing', undefined, /not found: install it/],
  ['fails', 'echo "bwrap: no permission" >&2; exit 1', /\(bwrap: no permission\): allow it/],
  ['runs nothing', 'exit 0', /did not run a command/],
  ['confines nothing', 'while [ "$1" != --chdir ]; do shift; done; cd "$2"; shift 3; exec "$@"', /does not confine/],
])('a bwrap that %s is not trusted', async (_, script, problem) => {
  const sandbox = await openSandbox('require', { PATH: programs(script ? { bwrap: script } : {}) });
  expect(sandbox).toMatchObject({ kind: 'none', problem: expect.stringMatching(problem) });
  expect(() => sandbox.wrap(['ls'], machine().confinement())).toThrow(/GSA_SANDBOX/);
});

test('the settled rules give each path the access that the requests ask for', () => {
  const place = fc
    .array(fc.constantFrom('a', 'b', 'ab'), { minLength: 1, maxLength: 3 })
    .map((names) => `/none/${names.join('/')}`);
  const wish = fc.record({ path: place, access: fc.constantFrom('hidden', 'read', 'write', 'reveal', 'protect') });
  const changes = { reveal: { hidden: 'read' }, protect: { write: 'read' } };
  const property = fc.property(fc.array(wish, { maxLength: 12 }), place, (requests, target) => {
    const expected = requests
      .filter(({ path }) => isInside(path, target))
      .toSorted((a, b) => a.path.length - b.path.length)
      .reduce((now, { access }) => (changes[access] ? (changes[access][now] ?? now) : access), 'read');
    expect(resolveRules(requests).findLast(({ path }) => isInside(path, target))?.access ?? 'read').toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
