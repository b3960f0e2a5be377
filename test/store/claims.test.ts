import { readdirSync, utimesSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Claims } from '../../src/store/claims.ts';
import { ownIdentity } from '../../src/store/owner.ts';
import { scratch } from '../support/scratch.ts';

test('a workspace is granted exactly when no held one overlaps it', () => {
  const folders = ['/p', '/p/a', '/p/a/b', '/p/ab', '/q'];
  const overlap = (a, b) => `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);
  const folder = scratch();
  const claims = new Claims(folder);
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom('x', 'y', 'z'), fc.constantFrom(...folders))), (moves) => {
      const held = new Map();
      for (const [agent, workspace] of moves) {
        held.get(agent)?.release();
        if (held.delete(agent)) continue;
        const release = claims.takeMerge(agent, workspace);
        expect(Boolean(release)).toBe(![...held.values()].some((other) => overlap(other.workspace, workspace)));
        if (release) held.set(agent, { workspace, release });
      }
      for (const { release } of held.values()) release();
      expect(readdirSync(folder)).toEqual([]);
    }),
    { seed: 1 },
  );
});

test('a claim does not outlive its process, even when the pid is used again', () => {
  const claims = new Claims(scratch({ [`agent.a.${ownIdentity()}0`]: '' }));
  expect(claims.driverOf('a')).toBeUndefined();
  expect(claims.takeAgent('a')).toBeTypeOf('function');
  expect(claims.takeAgent('a')).toBeUndefined();
});

test('an owner in another container is alive for as long as its heartbeat', () => {
  const folder = scratch({ 'agent.a.elsewhere-1-1': '' });
  const claims = new Claims(folder);
  expect(claims.takeAgent('a')).toBeUndefined();
  utimesSync(path.join(folder, 'agent.a.elsewhere-1-1'), 0, 0);
  expect(claims.takeAgent('a')).toBeTypeOf('function');
});
