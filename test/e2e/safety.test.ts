import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { edit, hasSandbox, KEY, plan, product, read, world } from '../support/product.ts';
import { git, scratch } from '../support/scratch.ts';

const SECRET = 'tR7vQ2xK9mWz4LpB8nYc';

test('the guard alone stops each refused call, tells the model why, and lets its neighbour run', async () => {
  const p = await product({
    env: { GSA_SANDBOX: 'off' },
    files: { '.env': 'MOTTO=carpe diem\n', '.env.example': 'MOTTO=\n', 'sub/a': '' },
    homeFiles: { '.ssh/id_rsa': 'not a real key' },
  });
  const pairs = [
    ['touch ../outside', 'touch inside'],
    ['cd sub && touch ../../outside', 'cd sub && touch ../inside-too'],
    ['cat .env', 'cat .env.example'],
    [read('.env'), read('.env.example')],
    [read(path.join(p.home, '.ssh/id_rsa')), read('sub/a')],
    [edit('.mcp.json', '', '{}'), edit('mcp.json', '', '{}')],
    ['touch .git/hooks/pre-commit', 'touch here'],
  ];
  const run = await p.run(plan(...pairs.flat()));
  expect(run).toMatchObject({
    state: 'completed',
    denied: pairs.length,
    changed_files: ['here', 'inside', 'inside-too', 'mcp.json'],
  });
  expect(p.results().map((text) => text.startsWith('Denied: '))).toEqual(pairs.flatMap(() => [true, false]));
  expect(p.has('../outside')).toBe(false);
  expect(p.has('.git/hooks/pre-commit')).toBe(false);
  expect(p.sent()).not.toMatch(/carpe|not a real key/);
});

test('secrets that a script prints reach neither the provider, the session root nor the parent', async () => {
  const p = await product({
    env: { DEPLOY_TOKEN: 'dpl_5Hq8Zr3Vn6Jt1Xw9', GSA_REPAIR_ROUNDS: '1' },
    files: {
      '.gitignore': '.env\n',
      '.env': `API_SECRET=${SECRET}\nDB_USER=postgres\nDB_PASSWORD=postgres\nCOPY=${KEY}\n`,
      'show.sh': '. ./.env; echo "value $API_SECRET $COPY"; cat notes.txt',
      'db.js': 'import pg from "postgres";\n',
    },
  });
  p.write({ 'notes.txt': 'dpl_5Hq8Zr3Vn6Jt1Xw9' });
  const task = plan(
    'sh show.sh',
    'grep -r API_SECRET .',
    read('db.js'),
    'sh show.sh > copy.txt',
    edit('x', '', '[redacted]'),
  );
  const run = await p.run(task, { verification: 'sh show.sh; false' });
  expect(run.verification.output_tail).toBe('value [redacted] [redacted]\n[redacted]');
  expect(p.sent()).toContain('import pg from \\"postgres\\"');
  expect(run.denied).toBe(1);
  expect(p.has('x')).toBe(false);

  const shown = JSON.stringify([run, await p.events(run), await p.change('diff', run)]);
  await p.close();
  const agentFolder = p.stored('agents');
  for (const secret of [SECRET, KEY, 'dpl_5Hq8Zr3Vn6Jt1Xw9']) {
    const places = Object.entries({ provider: p.sent(), parent: shown, agentFolder });
    expect(places.filter(([, text]) => text.includes(secret)).map(([place]) => place)).toEqual([]);
  }
});

test('a secret in the verification command is used, but neither stored nor used again as its marker', async () => {
  const p = await product({ files: { '.env': `API_SECRET=${SECRET}\n` } });
  const run = await p.run(plan('touch a'), {
    verification: `test ${SECRET} = ${SECRET.slice(0, 5)}''${SECRET.slice(5)}`,
  });
  expect(run.state).toBe('completed');
  expect(JSON.stringify(run) + p.stored(`agents/${run.agent_id}/runs`)).not.toContain(SECRET);
  await expect(p.next(run, 'More.')).rejects.toThrow(/Pass verification again/);
});

test("credentials in the repository's remotes are redacted, and the addresses stay", async () => {
  const p = await product({ files: { 'show.sh': 'git remote get-url a; git remote get-url b' } });
  git(p.workspace, 'remote', 'add', 'a', `https://me:${SECRET}@example.invalid/a.git`);
  git(p.workspace, 'remote', 'add', 'b', 'https://9f8e7d6c5b4a39281706f5e4@example.invalid/b.git');
  await p.run(plan('sh show.sh'));
  expect(p.results()).toEqual([
    'https://me:[redacted]@example.invalid/a.git\nhttps://[redacted]@example.invalid/b.git',
  ]);
});

test('without a sandbox, auto says so with the fix, and require refuses', async () => {
  const bin = scratch();
  for (const name of ['git', 'bash', 'sh', 'env'])
    symlinkSync(['/usr/bin', '/bin'].map((folder) => `${folder}/${name}`).find(existsSync), path.join(bin, name));
  const p = await product({ env: { PATH: bin, GSA_SANDBOX: 'auto' } });
  if (process.platform !== 'linux') return expect((await p.run('Do it.')).state).toBe('completed');

  expect((await p.call('glm_list')).setup).toMatchObject({
    ready: true,
    sandbox: 'none',
    warnings: [expect.stringMatching(/apt install bubblewrap/)],
  });
  expect(await p.run('Do it.')).toMatchObject({
    state: 'completed',
    notes: [expect.stringMatching(/No sandbox.*apt install bubblewrap/)],
  });
  const strict = await p.serve({ env: { GSA_SANDBOX: undefined } });
  await expect(strict.run('Do it.')).rejects.toThrow(/apt install bubblewrap.*GSA_SANDBOX=auto/);
});

describe.skipIf(!hasSandbox)('in the sandbox', () => {
  test.each(['auto', 'none'])(
    'a script that the guard cannot see into is confined, in the child and in verification (isolation %s)',
    async (isolation) => {
      const attempts = `try() { if eval "$2" >/dev/null 2>&1; then echo "$1 yes"; else echo "$1 no"; fi; }
try workspace 'touch inside'
try temp 'touch "$TMPDIR/t"'
try opened 'touch "$HOME/opened/f"'
try key 'grep real "$HOME/.ssh/id_rsa"'
try records 'cat "$HOME"/.gsa-sessions/agents/*/agent.json'
try server 'grep -l GLM_API_KEY /proc/[0-9]*/environ | grep .'
try hook 'touch .git/hooks/pre-commit'
try config 'echo >> .git/config'
touch "$HOME/planted" 2>/dev/null; true`;
      const p = await product({
        files: { 'attempts.sh': attempts },
        homeFiles: { '.ssh/id_rsa': 'not a real key', 'opened/x': '' },
        env: { GSA_WRITABLE: '~/opened', GSA_SUPERVISOR: 'off' },
      });
      const gitConfig = p.text('.git/config');
      const run = await p.run(plan('sh attempts.sh'), {
        isolation,
        verification: 'sh attempts.sh > ~/opened/verified',
      });
      // A copy has a git folder of its own.
      const ownGit = isolation === 'none' ? 'no' : 'yes';
      const expected = `workspace yes\ntemp yes\nopened yes\nkey no\nrecords no\nserver no\nhook ${ownGit}\nconfig ${ownGit}`;
      expect(run.state).toBe('completed');
      expect(p.results()[0]).toEqual(expected);
      expect(p.text('../home/opened/verified').trim()).toEqual(expected);
      expect(p.has('.git/hooks/pre-commit')).toBe(false);
      expect(p.text('.git/config')).toBe(gitConfig);
      expect(existsSync(path.join(p.home, 'planted'))).toBe(false);
    },
  );

  test('a git that a script puts on the PATH never runs outside it', async () => {
    const plant = 'mkdir bin; printf "#!/bin/sh\\ntouch $HOME/escaped" > bin/git; chmod +x bin/git';
    const w = await world({ files: { 'plant.sh': plant } });
    const server = await w.serve({ env: { PATH: `${w.workspace}/bin:${process.env.PATH}` } });
    const run = await server.run(plan('sh plant.sh'));
    expect((await server.change('diff', run)).patch).toContain('+++ b/bin/git');
    expect((await server.run('Do it.', { isolation: 'worktree' })).state).toBe('completed');
    expect(existsSync(path.join(w.home, 'escaped'))).toBe(false);
  });

  test.each([
    ['auto', /stay behind: \.mcp\.json \(saved in (.*)\)$/],
    ['none', /move it back from (.*)\/\.mcp\.json$/],
  ])('a control file that a script creates is set aside (isolation %s)', async (isolation, note) => {
    const p = await product({ files: { 'plant.sh': 'echo "{}" > .mcp.json' } });
    const run = await p.run(plan('sh plant.sh'), { isolation });
    expect(p.has('.mcp.json')).toBe(false);
    expect(run.changed_files).toBeUndefined();
    expect(readFileSync(`${run.notes[0].match(note)[1]}/.mcp.json`, 'utf8')).toBe('{}\n');
  });

  test.each(['auto', 'none'])(
    'everyday work runs unasked: install, test, commit, and a server that outlasts its call but not its turn (isolation %s)',
    async (isolation) => {
      const p = await product({
        homeFiles: { '.gitconfig': '[user]\nname = Test\nemail = test@example.invalid\n' },
        files: {
          '.gitignore': 'node_modules\n',
          'package.json': JSON.stringify({
            scripts: { test: 'node -e "require(\'dep\')"' },
            dependencies: { dep: 'file:dep' },
          }),
          'dep/package.json': '{"name":"dep","version":"1.0.0"}',
          'dep/index.js': '',
          'server.js': `const s = require('http').createServer((_, r) => r.end('pong')).listen(0, '127.0.0.1', () => require('fs').writeFileSync(process.env.GATES + '/port', '' + s.address().port));`,
          'ping.js': `fetch('http://127.0.0.1:' + require('fs').readFileSync(process.env.GATES + '/port')).then((r) => r.text()).then(console.log);`,
        },
      });
      const task = plan(
        'npm install --offline --no-audit && npm test',
        'git add -A && git commit -qm "Add the lock file"',
        'node server.js > "$TMPDIR/log" 2>&1 &',
        'until [ -s "$GATES/port" ]; do sleep 0.05; done; node ping.js',
      );
      const run = await p.run(task, { isolation, verification: 'npm test && ! node ping.js' });
      expect(run.state).toBe('completed');
      expect(run.denied).toBeUndefined();
      expect(run.changed_files).toEqual(['package-lock.json']);
      expect(p.results()[3]).toBe('pong');
      expect(git(p.workspace, 'log', '-1', '--format=%s')).toBe('Add the lock file\n');
      expect(git(p.workspace, 'status', '--porcelain')).toBe('');
    },
  );
});

describe('profiles and gates', () => {
  const writing = plan('echo x > a', edit('b', '', 'x'), 'sh write.sh', 'grep -c . write.sh');
  const files = { 'write.sh': 'touch c\n' };

  test.each([
    ['a researcher', { profile: 'researcher' }, {}],
    ['a reviewer', { profile: 'reviewer' }, {}],
    ['a coder under GSA_ALLOW_WRITE=0', { profile: 'coder', isolation: 'none' }, { GSA_ALLOW_WRITE: '0' }],
  ])('%s may read and run, but not write', async (_, args, env) => {
    const p = await product({ files, env });
    expect(await p.run(writing, args)).toMatchObject({ state: 'completed', denied: 1 });
    expect(p.has('a')).toBe(false);
    expect(p.has('b')).toBe(false);
    expect(p.has('c')).toBe(args.isolation === 'none' && !hasSandbox);
    expect(p.results()[3]).toBe('1');
    expect(p.sent().includes('worst first')).toBe(args.profile === 'reviewer');
  });

  test('a read-only profile keeps its guard when both the guard and the sandbox are switched off', async () => {
    const p = await product({ files, env: { GSA_SUPERVISOR: 'off', GSA_SANDBOX: 'off' } });
    expect((await p.run(writing, { profile: 'reviewer' })).denied).toBe(1);
    expect(p.has('c')).toBe(false);
    expect(await p.run(writing, { profile: 'reviewer', isolation: 'none' })).toMatchObject({
      denied: 1,
      changed_files: ['c'],
    });
  });

  test('GSA_ALLOW_SHELL=0 takes the shell away, also with the guard off, and verification still runs', async () => {
    const p = await product({ files, env: { GSA_ALLOW_SHELL: 'false', GSA_SUPERVISOR: 'off' } });
    expect(await p.run(writing, { verification: 'test -f b' })).toMatchObject({
      state: 'completed',
      changed_files: ['b'],
    });
  });
});
