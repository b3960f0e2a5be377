import { chmodSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isInside } from '../../src/common/paths.ts';
import { resolveRules } from '../../src/sandbox/rules.ts';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { withSeatbelt } from '../../src/sandbox/seatbelt.ts';
import { commitAll, scratch } from '../support/scratch.ts';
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
  const folder = scratch(script ? { bwrap: `#!/bin/sh\n${script}` } : {});
  if (script) chmodSync(`${folder}/bwrap`, 0o755);
  expect(await openSandbox('require', { PATH: folder })).toMatchObject({
    kind: 'none',
    problem: expect.stringMatching(problem),
  });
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

describe('the sandbox-exec profile', () => {
  const profileOf = (m, changes) => withSeatbelt('/usr/bin/sandbox-exec', m.confinement(changes)).prefix[2].split('\n');

  test('follows the same policy, with the deeper rule later', () => {
    const m = machine({ '.ssh/key': '', '.cargo/registry/a': '' });
    commitAll(m.workspace);
    const profile = profileOf(m);
    const at = (line) => {
      expect(profile).toContain(line);
      return profile.indexOf(line);
    };
    const writable = (folder) => at(`(allow file-read* file-write* (subpath "${folder}"))`);
    const hidden = (folder) => at(`(deny file-read* file-write* (subpath "${folder}"))`);

    expect(at('(deny file-write*)')).toBeLessThan(writable(`${m.home}/.cargo/registry`));
    expect(writable(`${m.workspace}/.git`)).toBeLessThan(
      at(`(deny file-write* (subpath "${m.workspace}/.git/hooks"))`),
    );
    expect(hidden(m.sessionRoot)).toBeLessThan(writable(m.own));
    hidden(`${m.home}/.ssh`);
    at(`(deny file-write-unlink (literal "${m.workspace}/.git"))`);
    expect(profile.find((line) => line.startsWith('(allow file-read-metadata'))).toContain(`"${m.sessionRoot}/agents"`);
  });

  test('keeps a path as text', () => {
    const m = machine({ 'a") (allow default) ("\\/file': '' });
    const profile = profileOf(m, { workspace: `${m.home}/a") (allow default) ("\\` });
    expect(profile).toContain(`(allow file-read* file-write* (subpath "${m.home}/a\\") (allow default) (\\"\\\\"))`);
  });

  test('points npm at its settings without their tokens', () => {
    const m = machine({ '.npmrc': 'fund=false\n_authToken=abc' });
    const { env } = withSeatbelt('sandbox-exec', m.confinement());
    expect(m.read(env.npm_config_userconfig)).toBe('fund=false');
    expect(env.TMPDIR).toBe(m.temp);
  });
});
