import path from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findCovered } from '../../src/denials/files.ts';
import { DenyRules } from '../../src/denials/rules.ts';
import { loadDenyRules } from '../../src/denials/settings.ts';
import { denialOf } from '../../src/guard/denials.ts';
import { project } from '../guard/project.ts';
import { commitAll, scratch, writeFiles } from '../support/scratch.ts';

const settings = (...deny) => JSON.stringify({ permissions: { deny } });
const rulesOf = (...rules) => new DenyRules([{ rules, home: '/h', folders: ['/p [1]/app'], roots: ['/p [1]'] }]);

test.each([
  ['./.env', '.env', 'sub/.env'],
  ['.env', 'sub/.ENV', '.env.example'],
  ['./.env.*', '.env.local', '.env'],
  ['./customers/**', 'customers/a/b.csv', 'src/customers/a.ts'],
  ['customers/**', 'src/customers/a.ts', 'customers.ts'],
  ['**/keys/*.pem', 'a/keys/b.pem', 'a/b.pem'],
  ['src/*.ts', 'src/a.ts', 'src/deep/a.ts'],
  ['/docs', '../docs/a.md', 'docs/a.md'],
  ['../other/**', '../other/a', 'other/a'],
  ['~/notes/*.txt', '/h/notes/a.txt', 'notes/a.txt'],
  ['//etc/app.conf', '/etc/app.conf', 'etc/app.conf'],
  ['//**/*.key', '/x/y.key', 'y.keys'],
  ['./my cafe\u0301 (1).txt', 'my café (1).txt', 'my'],
])('Read(%s) covers %s, and not %s', (pattern, covered, free) => {
  const { reads, edits } = rulesOf(`Read(${pattern})`);
  const at = (file) => path.resolve('/p [1]/app', file);
  expect({ read: reads.covers(at(covered)), edit: edits.covers(at(covered)), other: edits.covers(at(free)) }).toEqual({
    read: true,
    edit: true,
    other: false,
  });
});

test('a ! takes a file back, and an Edit rule leaves reading alone', () => {
  const { reads, edits } = rulesOf('Read(./.env.*)', 'Read(!.env.example)', 'Edit(./a)');
  expect(edits.covers('/p [1]/app/.env.example')).toBe(false);
  expect(reads.covers('/p [1]/app/a')).toBe(false);
  expect(edits.covers('/p [1]/app/a')).toBe(true);
});

test('any text is a rule that can be asked, and a prefix covers whole words only', () => {
  const word = fc.stringMatching(/^[a-z.+$[-]{1,8}$/);
  const property = fc.property(fc.string(), word, fc.array(word), (text, name, args) => {
    expect(rulesOf(`Read(${text})`, `Bash(${text})`, text).edits.covers('/')).toBe(false);
    const rules = rulesOf(`Bash(${name}:*)`);
    expect(rules.againstCommand([name, ...args])).toBeDefined();
    expect(rules.againstCommand([`${name}x`, ...args])).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('commands are found in compound commands and wrappers, and files behind links', () => {
  const deny = ['Bash(make deploy:*)', 'Bash(git push *)', 'Bash(rm -rf *)', 'Bash(npm test)', 'Bash(export *)'];
  const { scope, link } = project({
    '.claude/settings.json': settings(...deny, 'Read(./private/**)', 'Edit(/schema.sql)', 'WebFetch'),
    'private/a.csv': '',
  });
  link('short', 'private/a.csv');
  const rules = loadDenyRules(scope.workspace, scope);
  const isDenied = (command) => denialOf({ tool: 'Bash', input: { command } }, scope, rules) !== undefined;
  const denied = `make deploy; ls && make  "deploy" now; echo $(make deploy) | cat; A=1 timeout 5 env B=2 nice make deploy
    bash -c 'make deploy'; echo a | xargs rm -rf; find . -exec rm -rf {} +; sudo -u me /bin/rm -rf a; git -C . push
    npm test; export A=1; cat short; cd private && head a.csv; git show HEAD:private/a.csv; echo > schema.sql; rm schema.sql`;
  const allowed = `make deployment; echo make deploy; git stash push; npm test -- a; rm a; cat schema.sql; rm short
    git show HEAD:README.md; grep -r a .; git commit -m 'fix: private/a.csv'`;
  expect(denied.split(/; |\n +/).filter((command) => !isDenied(command))).toEqual([]);
  expect(allowed.split(/; |\n +/).filter(isDenied)).toEqual([]);
  expect(denialOf({ tool: 'WebFetch', input: {} }, scope, rules)).toContain('`WebFetch`');
});

test('rules come from the user, the repository and the workspace, and packages stay in sight', async () => {
  const home = scratch({
    'moved/settings.json': `\ufeff${settings('Read(*.pem)', 'Read(~/notes/**)')}`,
    'notes/a': '',
  });
  const root = scratch({
    '.claude/settings.json': settings('Read(/app/data/**)', 'Read(node_modules/**)'),
    '.claude/settings.local.json': '\n',
    'app/.claude/settings.local.json': settings('Read(./a.txt)'),
  });
  commitAll(root);
  writeFiles(root, { 'app/data/a': '', 'app/a.txt': '', 'a.txt': '', 'b/c.pem': '', 'app/node_modules/x/ca.pem': '' });
  const { reads } = loadDenyRules(`${root}/app`, { home, env: { CLAUDE_CONFIG_DIR: `${home}/moved/` } });
  expect(await findCovered(reads, root, `${root}/app`)).toEqual(
    [`${home}/notes`, `${root}/app/a.txt`, `${root}/app/data`, `${root}/b/c.pem`].sort(),
  );
});

test.each(['{"key": hunter2}', '[]', '{"permissions":{"deny":"Bash"}}', settings(1), settings('Read(./a')])(
  'the settings %s are refused, without quoting them',
  (text) => {
    const workspace = scratch({ '.claude/settings.json': text });
    expect(() => loadDenyRules(workspace, { home: '/none', env: {} })).toThrow(
      /settings\.json cannot be read(?!.*hunter2).*Fix/,
    );
  },
);
