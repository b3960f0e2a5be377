import { realpathSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isInside } from '../../src/common/paths.ts';
import { resolveRules } from '../../src/sandbox/rules.ts';
import { withSeatbelt } from '../../src/sandbox/seatbelt.ts';
import { seatbeltProfile } from '../../src/sandbox/seatbelt-profile.ts';
import { commitAll, scratch } from '../support/scratch.ts';
import { accessTo, allows, parseProfile } from '../support/seatbelt.js';
import { machine } from './machine.ts';

function confined(m, changes = {}, userTemp = scratch()) {
  const { prefix, env } = withSeatbelt('sandbox-exec', m.confinement(changes), userTemp);
  const rules = parseProfile(prefix[2]);
  const expectAccess = (expected) =>
    expect(Object.fromEntries(Object.keys(expected).map((file) => [file, accessTo(rules, file)]))).toEqual(expected);
  return { rules, env, prefix, expectAccess };
}

test('the profile follows the policy, and is the same each time', () => {
  const m = machine({ '.ssh/key': '', '.npmrc': 'fund=false\n_authToken=abc' });
  commitAll(m.workspace);
  const userTemp = scratch();
  const { rules, env, prefix, expectAccess } = confined(m, {}, userTemp);
  expectAccess({
    [`${m.workspace}/a`]: 'write',
    [`${m.workspace}/.git/index`]: 'write',
    [`${m.workspace}/.git/hooks/pre-commit`]: 'read',
    [`${m.own}/a`]: 'write',
    [`${m.sessionRoot}/agents/b/transcript`]: 'hidden',
    [`${m.home}/.ssh/key`]: 'hidden',
    [`${m.home}/.npmrc`]: 'hidden',
    [env.npm_config_userconfig]: 'read',
    '/usr/bin/git': 'read',
    '/dev/null': 'write',
  });
  expect(m.read(env.npm_config_userconfig)).toBe('fund=false');
  expect(allows(rules, 'file-write-unlink', `${m.temp}/a`)).toBe(true);
  expect(allows(rules, 'file-write-unlink', m.temp)).toBe(false);
  expect(confined(m, {}, userTemp).prefix).toEqual(prefix);
});

test("Apple's programs get their temporary files, and other programs' stay hidden", () => {
  const [m, userTemp] = [machine(), scratch()];
  const { env, expectAccess } = confined(m, {}, userTemp);
  expectAccess({
    [`${userTemp}/tmp.Ab3dEf7h`]: 'write',
    [`${userTemp}/build.Ab3dEf7hIj/deep/file`]: 'write',
    [`${realpathSync('/var/tmp')}/sh-thd-1234`]: 'write',
    [`${realpathSync('/tmp')}/sh-thd-1234`]: 'write',
    [env.xcrun_db]: 'write',
    [env.TMPPREFIX]: 'write',
    [userTemp]: 'hidden',
    [`${userTemp}/xcrun_db`]: 'hidden',
    [`${userTemp}/com.example.launcher/state`]: 'hidden',
    [`${realpathSync('/tmp')}/other`]: 'hidden',
  });
  expect(env.JAVA_TOOL_OPTIONS).toContain(`-Djava.io.tmpdir=${m.temp}`);
});

test('a read-only project in a folder that mktemp made stays read-only', () => {
  const userTemp = scratch({ 'tmp.Ab3dEf7h/app/a': '' });
  const workspace = `${userTemp}/tmp.Ab3dEf7h/app`;
  confined(machine(), { workspace, readOnly: true }, userTemp).expectAccess({ [`${workspace}/a`]: 'read' });
});

test('a closed network reaches the given ports alone, and no network reaches the sockets of daemons', () => {
  const m = machine();
  const targets = ['localhost:4000', 'localhost:5432', 'example.invalid:443', '/var/run/docker.sock', `${m.temp}/s`];
  const reached = (network) => {
    const { rules } = confined(m, { network });
    return targets.filter((target) => allows(rules, 'network-outbound', target));
  };
  expect(reached({ loopbackPorts: [4000] })).toEqual(['localhost:4000', `${m.temp}/s`]);
  expect(reached({ loopbackPorts: [] })).toEqual([`${m.temp}/s`]);
  expect(reached(undefined)).toEqual(targets.filter((target) => !target.includes('docker')));
});

test.each([`it's a") (allow default) ("\\`, 'app [old] *', 'projéct'])('the path %s stays text', (name) => {
  const m = machine({ [`${name}/file`]: '' });
  const { rules, expectAccess } = confined(m, { workspace: `${m.home}/${name}` });
  expectAccess({ [`${m.home}/${name}/file`]: 'write' });
  expect(allows(rules, 'file-write-data', `${m.home}/app o x/file`)).toBe(false);
});

test('however rules nest, reading is as they say and writing is never wider', () => {
  const place = fc
    .array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 4 })
    .map((names) => `/none/${names.join('/')}`);
  const wish = fc.record({ path: place, access: fc.constantFrom('hidden', 'read', 'write') });
  const property = fc.property(fc.array(wish, { minLength: 4, maxLength: 14 }), (requests) => {
    const rules = resolveRules(requests);
    const profile = parseProfile(seatbeltProfile({ rules, openPatterns: [], closedPatterns: [], writePatterns: [] }));
    for (const file of requests.map(({ path }) => `${path}/file`)) {
      const chain = rules.filter(({ path }) => isInside(path, file)).map(({ access }) => access);
      const wasClosed = /write.*(read|hidden).*write$/.test(chain.join());
      expect(accessTo(profile, file), chain.join()).toBe(wasClosed ? 'read' : (chain.at(-1) ?? 'read'));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
