// Everyday jobs as a parent asks for them, with real checks, and what each costs the parent.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { bash } from '../src/scripted/model.ts';
import { edit, obedient, plan, read, say } from '../test/support/client.ts';
import { commitAll, git, writeFiles } from '../test/support/folders.ts';
import type { Lab, Row } from './lab.ts';
import { startRegistry } from './registry.ts';

const MODULES = ['api', 'ui', 'jobs'];
const MANIFEST = { 'package.json': '{"scripts":{"test":"node --test"}}\n', '.gitignore': 'node_modules\n' };
const SUM = 'module.exports = (a, b) => a + b;\n';
const testOf = (call: string, expected: unknown) =>
  `const f = require('../index.js');\nrequire('node:test')('works', () => require('node:assert').equal(${call}, ${JSON.stringify(expected)}));\n`;
const write = (file_path: string, content: string) => ({ name: 'Write', input: { file_path, content } });

function project(folder: string, files: Record<string, string>): void {
  writeFiles(folder, { ...MANIFEST, ...files });
  commitAll(folder);
}

/** Each sets up its project, and gives the call and a line that `file` must hold afterwards. */
const JOBS = {
  'A bug fix'(folder) {
    project(folder, { 'index.js': SUM.replace('+', '-'), 'test/sum.js': testOf('f(2, 3)', 5) });
    const task = plan(read('index.js'), edit('index.js', 'a - b', 'a + b'), 'npm test');
    return { args: { task, verification: 'npm test', files: ['index.js'] }, file: 'index.js', holds: 'a + b' };
  },

  'A feature with test updates'(folder) {
    project(folder, { 'index.js': SUM, 'test/sum.js': testOf('f(2, 3, 4)', 5) });
    const task = plan([
      write('index.js', 'module.exports = (...all) => all.reduce((a, b) => a + b, 0);\n'),
      write('test/sum.js', testOf('f(2, 3, 4)', 9)),
      write('test/empty.js', testOf('f()', 0)),
    ]);
    return { args: { task, verification: 'npm test', edits_checks: true }, file: 'test/sum.js', holds: '9' };
  },

  'A migration of 120 files by three agents, with conflicts'(folder) {
    const sources = MODULES.flatMap((name) =>
      Array.from({ length: 40 }, (_, n) => [`src/${name}/file-${n}.js`, `var value = ${n};\n`]),
    );
    project(folder, { ...Object.fromEntries(sources), 'STATUS.md': MODULES.map((name) => `${name}: var\n`).join('') });
    const tasks = MODULES.map((name) => ({
      name,
      task: plan(`sed -i.old 's/^var/const/' src/${name}/*.js && rm src/${name}/*.old`, markDone(name)),
      verification: `! grep -r '^var' src/${name} && grep '${name}: const' STATUS.md`,
    }));
    const holds = MODULES.map((name) => `${name}: const\n`).join('');
    return { tool: 'glm_delegate_parallel', args: { tasks, apply: true }, file: 'STATUS.md', holds, most: 2500 };
  },

  'A branch review'(folder) {
    project(folder, { 'index.js': SUM });
    git(folder, 'switch', '-qc', 'feature');
    writeFiles(folder, { 'index.js': SUM.replace('+', '-') });
    git(folder, 'commit', '-qam', 'Change the sum');
    const task = plan(read('index.js'), say('index.js:1 subtracts where it should add.'));
    return { args: { task, profile: 'reviewer', base: 'main' }, file: 'index.js', holds: 'a - b' };
  },

  async 'A dependency upgrade'(folder, lab) {
    const versions = { '1.0.0': SUM, '2.0.0': SUM.replace('module.exports', 'exports.add') };
    const registry = await startRegistry(lab.folder('registry'), 'adder', versions);
    lab.defer(registry.close);
    const npmrc = `registry=${registry.url}\naudit=false\nupdate-notifier=false\n`;
    const index = "module.exports = require('adder');\n";
    writeFiles(folder, { ...MANIFEST, '.npmrc': npmrc, 'index.js': index, 'test/sum.js': testOf('f(2, 3)', 5) });
    const env = { PATH: process.env.PATH, HOME: lab.folder('home') };
    await execa('npm', ['install', 'adder@1'], { cwd: folder, env, extendEnv: false });
    commitAll(folder);
    const task = plan('npm install adder@2', 'npm test', write('index.js', index.replace(')', ').add')));
    return { args: { task, verification: 'npm ls adder@2 && npm test' }, file: 'package-lock.json', holds: '2.0.0' };
  },

  'A task of 67 steps'(folder) {
    project(folder, {});
    const task = plan(...Array.from({ length: 66 }, (_, n) => `echo ${n} >> count.txt`));
    return { args: { task, verification: 'grep -x 65 count.txt' }, file: 'count.txt', holds: '65' };
  },
};

/** Rewrites one line of a file that every agent of the migration edits. */
function markDone(name: string): string {
  return `sed -i.old 's/${name}: var/${name}: const/' STATUS.md && rm STATUS.md.old`;
}

/** Follows its plan. Asked anything else, it keeps the finished lines of both sides of the conflict. */
function model(request) {
  if (/^PLAN /m.test(request.prompt) && !/conflict/i.test(request.prompt)) return obedient(request);
  const line = `grep -q "$name: const" STATUS.md && echo "$name: const" || echo "$name: var"`;
  const resolve = `for name in ${MODULES.join(' ')}; do ${line}; done > resolved && mv resolved STATUS.md`;
  return request.step === 0 ? bash(resolve) : 'Resolved.';
}

export async function jobs(lab: Lab): Promise<Row[]> {
  const url = await lab.model(model);
  const rows = [];
  for (const [index, [measure, setUp]] of Object.entries(JOBS).entries()) {
    const folder = lab.folder(`job-${index}`);
    const { tool = 'glm_delegate', args, file, holds, most = 1000 } = await setUp(folder, lab);
    const server = await lab.server(folder, url);
    const { text } = await server.raw(tool, { ...args, wait_seconds: 600 });
    await server.close();

    const reply = JSON.parse(text);
    const isDone = (reply.merged ?? reply).state === 'completed';
    if (!isDone || !readFileSync(path.join(folder, file), 'utf8').includes(holds)) {
      throw new Error(`${measure} was not done in one call: ${text}`);
    }
    const size = text.length - (reply.result?.length ?? 0);
    rows.push({ measure, goal: `1 call, ${most} characters`, result: `1 call, ${size} characters`, met: size <= most });
  }
  return rows;
}
