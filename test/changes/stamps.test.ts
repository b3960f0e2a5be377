import fc from 'fast-check';
import { expect, test } from 'vitest';
import { below } from '../../src/changes/raw-path.ts';
import { Stamps } from '../../src/changes/stamps.ts';

test('stamps come back as they went in, and only whole names are found', () => {
  const name = fc.constantFrom('a', 'ab', 'b', 'a b', '\xff', '\n');
  const time = fc.double({ min: 0, max: 2e12, noNaN: true });
  const stamp = fc.record({
    mode: fc.nat(),
    size: fc.maxSafeNat(),
    ino: fc.maxSafeNat(),
    mtimeMs: time,
    ctimeMs: time,
  });
  const tree = fc.dictionary(fc.constantFrom('', 'a', 'a/b'), fc.dictionary(name, stamp));
  const property = fc.property(tree, fc.constantFrom('', 'a', 'a/b'), name, (folders, folder, asked) => {
    const stamps = new Stamps();
    for (const [at, files] of Object.entries(folders)) stamps.add(at, new Map(Object.entries(files)));
    const paths = Object.entries(folders).flatMap(([at, files]) => Object.keys(files).map((each) => below(at, each)));

    expect([...stamps.paths()]).toEqual(paths);
    expect(Object.fromEntries(stamps.in(folder))).toEqual(folders[folder] ?? {});
    expect(stamps.has(below(folder, asked))).toBe(paths.includes(below(folder, asked)));
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});
