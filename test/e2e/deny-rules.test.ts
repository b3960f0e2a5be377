import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { hasSandbox, holdUntil, plan, product, WAYS } from '../support/product.ts';

const settings = (...deny) => JSON.stringify({ permissions: { deny } });
const git = ({ workspace }, ...args) => execFileSync('git', args, { cwd: workspace, encoding: 'utf8' });
const COMMIT = 'git -c user.name=a -c user.email=a@example.com commit -qam work';
const FILES = {
  '.claude/settings.json': settings('Read(./customers/**)', 'Read(./.env)', 'Read(*.dump)', 'Edit(/db/**)'),
  '.gitignore': '.env\ndata\n',
  'CLAUDE.md': 'Be brief.\n@customers/list.csv\n',
  'customers/list.csv': 'name,PRIVATE_ROW\n',
  'a.txt': 'name,FOUND\n',
  'db/schema.sql': 'old\n',
  'task.sh':
    'cat .env data/a.dump; echo new > db/schema.sql; echo new > db/added.sql; echo new > .env; echo more >> a.txt',
};
const IGNORED = { '.env': 'name=PRIVATE_SETTING\n', 'data/a.dump': 'name,PRIVATE_DUMP\n' };
const CHECK = 'grep -q SETTING .env && grep -q ROW customers/list.csv && grep -q DUMP data/a.dump';

test.each(WAYS)('with %s, denied files are hidden from the agent, whole for the check, and unchanged', async (way) => {
  const gsa = await product({ files: FILES, way, env: { GSA_SUPERVISOR: 'off' } });
  const bulk = Array.from({ length: way === 'overlays' ? 1100 : 1 }, (_, at) => [`data/${at}`, '']);
  gsa.write({ ...IGNORED, ...Object.fromEntries(bulk) });
  const steps = ['git status --short; echo STATUS', 'grep -r name, .; git grep name; git log -p; git grep name HEAD'];
  const task = plan(...steps, `echo b >> a.txt; ${COMMIT}`, 'git show HEAD:customers/list.csv', 'sh task.sh');
  const done = await gsa.run(task, { verification: CHECK });

  expect(done).toMatchObject({ state: 'completed', changed_files: ['a.txt'] });
  expect(gsa.sent()).toContain('name,FOUND');
  expect(gsa.sent()).not.toContain('PRIVATE_');
  expect(JSON.stringify(gsa.results()[0])).not.toContain('customers');
  expect(done.notes.join()).toMatch(/stay behind.*db\/schema\.sql/);
  expect(done.notes.join()).not.toMatch(/customers|data/);
  expect(git(gsa, 'show', '--name-only', '--format=%s')).toBe('work\n\na.txt\n');
  expect(git(gsa, 'status', '--short')).toBe(' M a.txt\n');
  expect(gsa.text('.env')).toBe(IGNORED['.env']);
});

test.runIf(hasSandbox)('in place, denied files are hidden, and neither edited nor committed as deleted', async () => {
  const gsa = await product({ files: FILES, env: { GSA_SUPERVISOR: 'off' } });
  gsa.write(IGNORED);
  const task = plan('grep -r name, .', 'sh task.sh', COMMIT);
  const done = await gsa.run(task, { verification: CHECK, isolation: 'none' });

  expect(done).toMatchObject({ state: 'completed', changed_files: ['a.txt'] });
  expect(gsa.sent()).toContain('name,FOUND');
  expect(gsa.sent()).not.toContain('PRIVATE_');
  expect(git(gsa, 'show', '--name-only', '--format=%s')).toBe('work\n\na.txt\n');
  expect(git(gsa, 'status', '--short')).toBe('');
  expect(gsa.text('.env')).toBe(IGNORED['.env']);
});

test('in place without a sandbox, a script’s edits of denied paths are taken back', async () => {
  const gsa = await product({ files: FILES, way: 'no mounts' });
  const done = await gsa.run(plan('sh task.sh'), { isolation: 'none' });
  expect(done.changed_files).toEqual(['a.txt']);
  expect(done.notes.join()).toContain('taken back');
  expect(git(gsa, 'status', '--short')).toBe(' M a.txt\n');
});

test('a new rule holds for a live child and for a failed check’s output, and broken settings refuse a run', async () => {
  const gsa = await product({ files: { 'list.csv': 'name,PRIVATE_ROW\n', 'a.txt': 'name,FOUND\n' } });
  const first = await gsa.run(plan('ls'));
  gsa.write({ '../home/.claude/settings.json': settings('Read(*.csv)', 'Bash(touch:*)') });
  const task = plan('grep -r name, .', 'ls && timeout 5 touch b.txt');
  const second = await gsa.next(first, task, { verification: 'cat list.csv; false' });
  expect(second.state).toBe('completed_unverified');
  expect(gsa.sent()).toMatch(/name,FOUND.*Bash\(touch:\*\).*\[denied\]/);
  expect(gsa.has('b.txt')).toBe(false);

  const verification = 'grep -q ROW list.csv';
  const reader = await gsa.run(plan('grep -r name, .'), { profile: 'researcher', verification });
  expect(reader.state).toBe('completed');
  expect(gsa.sent()).not.toContain('PRIVATE_');

  gsa.write({ '.claude/settings.local.json': '{"permissions": {' });
  await expect(gsa.run('go')).rejects.toThrow(/settings\.local\.json cannot be read/);
});

test.runIf(hasSandbox)('in place, a hidden file is never committed as empty', async () => {
  const files = { '.claude/settings.json': settings('Read(./list.csv)'), 'list.csv': 'PRIVATE_ROW\n', 'a.txt': '' };
  const gsa = await product({ files, env: { GSA_SUPERVISOR: 'off' } });
  await gsa.run(plan(`echo b > a.txt; ${COMMIT}`, `${COMMIT.replace('-qam', '-qm')} a.txt`), { isolation: 'none' });
  expect(JSON.stringify(gsa.results()[0])).toContain('Permission denied');
  expect(git(gsa, 'show', '--name-only', '--format=%s')).toBe('work\n\na.txt\n');
  expect(git(gsa, 'show', 'HEAD:list.csv')).toBe('PRIVATE_ROW\n');
});

test('a run whose server is killed lands its work, and deletes no hidden file', async () => {
  const gsa = await product({ files: FILES, env: { GSA_SUPERVISOR: 'off' } });
  await gsa.start(plan(`sh task.sh; ${holdUntil('edited')}`));
  await gsa.reached('edited');
  process.kill(gsa.pid, 'SIGKILL');
  await expect.poll(() => gsa.text('a.txt')).toContain('more');
  expect(git(gsa, 'status', '--short')).toBe(' M a.txt\n');
});
