import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { ROOT } from './support/client.ts';

const LAYERS = [
  ['common'],
  ['settings', 'git', 'process'],
  ['secrets', 'denials'],
  ['child', 'guard', 'network', 'relay', 'sandbox', 'store', 'scripted'],
  ['changes'],
  ['verify'],
  ['run'],
  ['agents'],
  ['mcp', 'cli'],
  ['main.ts'],
];
const script = (...args) => execa(path.join(ROOT, 'node_modules/.bin/tsx'), args, { cwd: ROOT, reject: false });

test('imports point down the layers', () => {
  const source = path.join(ROOT, 'src');
  const partOf = (file) => file.split(path.sep)[0];
  const layerOf = (file) => LAYERS.findIndex((parts) => parts.includes(partOf(file)));
  const wrong = readdirSync(source, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) =>
      [...readFileSync(path.join(source, file), 'utf8').matchAll(/(?:from |import\()'(\..*\.ts)'/g)]
        .map(([, target]) => path.join(path.dirname(file), target))
        .filter((target) => partOf(target) !== partOf(file) && layerOf(target) >= layerOf(file))
        .map((target) => `${file} imports ${target}`),
    );
  expect(wrong).toEqual([]);
});

test('the generated reference is up to date', async () => {
  expect(await script('scripts/reference.ts', '--check')).toMatchObject({ exitCode: 0, stderr: '' });
});

test('the demo fixes a test, meets a denial, follows up and merges a fan-out', async () => {
  const { exitCode, stdout } = await script('scripts/demo.ts');
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/SCRIPTED.*"denied":1.*refused.*cat \.env.*Both runs completed.*resolved the conflict/s);
});
