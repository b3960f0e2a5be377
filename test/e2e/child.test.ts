import { symlinkSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { bash, inOrder } from '../../src/scripted/model.ts';
import { hasSandbox, product, WAYS } from '../support/product.ts';

const call = (name, input) => ({ name, input });
const write = (file_path, content) => call('Write', { file_path, content });
const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });
const toolsOf = (p) => p.requests[0].body.tools.map(({ name }) => name).sort();
const SECRET = 'Zq7vN2xK9mB4tR8wL5pD';

const places = [...WAYS.map((way) => ({ way, isolation: 'auto' })), { way: WAYS[0], isolation: 'none' }];

test.each(places)('Write, Grep and Glob work within bounds: $way, isolation $isolation', async ({ way, isolation }) => {
  const steps = {
    write: write("new/it's $(é).txt", 'one NEEDLE\n'),
    edit: edit("new/it's $(é).txt", 'one', 'two'),
    overwrite: write('src/a.txt', 'NEEDLE rewritten\n'),
    editAgain: edit('src/a.txt', 'rewritten', 'edited'),
    install: bash('echo NEEDLE installed > node_modules/dep/new.js'),
    grep: call('Grep', { pattern: 'needle', '-i': true, output_mode: 'content' }),
    grepInstalled: call('Grep', { pattern: 'NEEDLE', path: 'node_modules/dep' }),
    writeInstalled: write('node_modules/dep/index.js', 'PATCHED'),
    readInstalled: bash('cat node_modules/dep/*'),
    glob: call('Glob', { pattern: '**/*.txt' }),
    badPattern: call('Grep', { pattern: '(' }),
    throughLink: write('src/link/.bashrc', 'no'),
    marker: write('config.js', 'key = "[redacted]"'),
    unknown: call('MultiEdit', {}),
  };
  const p = await product({
    way,
    files: {
      '.gitignore': 'node_modules\n',
      '.claude/settings.json': '{"permissions":{"deny":["Read(./customers/**)"]}}',
      '.env': `NEEDLE_ENV=1\nAPI_KEY=${SECRET}\n`,
      'customers/list.txt': 'NEEDLE customer\n',
      'src/a.txt': 'old\n',
      'src/leak.js': `NEEDLE ${SECRET}\n`,
      'node_modules/dep/index.js': '',
    },
    script: inOrder(...Object.values(steps)),
  });
  symlinkSync(p.home, path.join(p.workspace, 'src/link'));
  const run = await p.run('Go.', { isolation });
  const got = Object.fromEntries(Object.keys(steps).map((name, at) => [name, p.results()[at]]));

  expect(toolsOf(p)).toEqual(['Bash', 'Edit', 'Glob', 'Grep', 'Read', 'Write']);
  expect(got).toMatchObject({
    grep: "new/it's $(é).txt:1:two NEEDLE\nsrc/a.txt:1:NEEDLE edited\nsrc/leak.js:1:NEEDLE [redacted]",
    grepInstalled: 'node_modules/dep/new.js',
    readInstalled: 'PATCHEDNEEDLE installed',
    glob: "new/it's $(é).txt\nsrc/a.txt",
    badPattern: expect.stringContaining('unclosed group'),
    throughLink: expect.stringContaining('Denied'),
    marker: expect.stringContaining('stands for a secret'),
    unknown: expect.stringContaining('Use Edit'),
  });
  expect(run.state).toBe('completed');
  expect(p.text('src/a.txt')).toBe('NEEDLE edited\n');
  expect(p.has(path.join(p.home, '.bashrc'))).toBe(false);
  expect(p.text('node_modules/dep/index.js')).toBe(isolation === 'none' ? 'PATCHED' : '');
});

test.runIf(hasSandbox)('with the guard off, the sandbox still stops Write, Edit and Grep at a link', async () => {
  const p = await product({
    env: { GSA_SUPERVISOR: 'off' },
    homeFiles: { '.ssh/id_rsa': 'PRIVATE_BODY' },
    script: inOrder(
      write('link/.ssh/id_rsa', 'no'),
      edit('link/.ssh/id_rsa', 'PRIVATE', 'no'),
      edit('key', 'PRIVATE', 'no'),
      call('Grep', { pattern: '.', path: 'link/.ssh', output_mode: 'content' }),
    ),
  });
  symlinkSync(p.home, path.join(p.workspace, 'link'));
  symlinkSync(path.join(p.home, '.ssh/id_rsa'), path.join(p.workspace, 'key'));
  await p.run('Go.');
  expect(p.results()).toHaveLength(4);
  expect(p.sent()).not.toContain('PRIVATE_BODY');
  expect(p.text(path.join(p.home, '.ssh/id_rsa'))).toBe('PRIVATE_BODY');
});

test('a read-only agent without a shell can search, and has no tool that writes', async () => {
  const p = await product({
    env: { GSA_ALLOW_SHELL: 'off' },
    files: { 'a.js': 'x\nx\n' },
    script: inOrder(call('Grep', { pattern: 'x', output_mode: 'count' }), write('b.js', '')),
  });
  await p.run('Look.', { profile: 'researcher' });
  expect(toolsOf(p)).toEqual(['Glob', 'Grep', 'Read']);
  expect(p.results()).toEqual(['a.js:2', expect.stringContaining('Your tools are Read, Grep, Glob.')]);
});

test('the first message has the files, terms and rules, and a folder adds its own', async () => {
  const steps = [edit('a.js', 'FILE_BODY', 'EDITED'), bash('cat lib/b.js'), bash('wc lib/b.js')];
  const p = await product({
    files: {
      'a.js': 'FILE_BODY\n',
      'big.js': 'BIG_BODY\n'.repeat(9000),
      'image.png': 'PNG\0',
      '.env': 'ENV_BODY=1\n',
      'CLAUDE.md': 'See @docs/style.md, not `@docs/code.md` or @.env.',
      'CLAUDE.local.md': 'RULE_LOCAL',
      'docs/style.md': 'RULE_IMPORTED @deep.md',
      'docs/deep.md': 'RULE_DEEP @../CLAUDE.md',
      'docs/code.md': 'RULE_QUOTED',
      '.claude/rules/all.md': 'RULE_ALL',
      '.claude/rules/lib/some.md': '---\r\npaths:\r\n  - "lib/**/*.{js,ts}"\r\n---\r\nRULE_SCOPED',
      'lib/AGENTS.md': 'RULE_NESTED @../.env @.env',
      'lib/b.js': '',
    },
    script: () => steps.shift() ?? (p.requests.length > 4 ? bash('ls') : 'Done.'),
  });
  const run = await p.run('Go.', { files: ['a.js', 'big.js', 'image.png', '.env', 'docs/', 'gone.js'] });
  const [first, last] = [0, -1].map((at) => JSON.stringify(p.requests.at(at).body));
  expect(first.match(/RULE_\w+/g)).toEqual(['RULE_IMPORTED', 'RULE_DEEP', 'RULE_ALL', 'RULE_LOCAL']);
  expect(last.match(/RULE_(NESTED|SCOPED)/g)).toEqual(['RULE_NESTED', 'RULE_SCOPED']);
  expect(first.match(/[A-Z]+_BODY/g)).toEqual(['FILE_BODY']);
  expect(first).toMatch(
    /big.js is too large.*png is a binary.*env is withheld.*docs is a folder.*gone.js does not exist/,
  );
  expect(first).toMatch(/You have 100 steps.*after 600 s.*The git branch is \w+.*You may add tests/);
  expect(last).not.toContain('ENV_BODY');
  expect(p.text('a.js')).toBe('EDITED\n');
  expect(p.requests).toHaveLength(4);

  const next = await p.next(run, 'More.', { max_steps: 2, edits_checks: true });
  expect(p.requests[4].prompt).toMatch(/You have 2 steps.*You may edit existing tests/);
  expect(next.finish_reason).toBe('max_steps');
});

test('a model that is warned of a loop can leave it', async () => {
  const p = await product({
    script: ({ body }) => (JSON.stringify(body).includes('as a loop') ? 'I am blocked.' : bash('echo same')),
  });
  expect(await p.run('Go.')).toMatchObject({ state: 'completed' });
  expect(p.requests).toHaveLength(5);
});
