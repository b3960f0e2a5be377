import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { pathDependencies } from '../../src/sandbox/path-dependencies.ts';
import { personalPlaces } from '../../src/sandbox/personal.ts';
import { commitAll, writeFiles } from '../support/scratch.ts';
import { machine, noBubblewrap } from './machine.ts';

const filled = (names, content) => Object.fromEntries(names.map((name) => [name, content]));

function link(m, name, target) {
  mkdirSync(path.dirname(path.join(m.home, name)), { recursive: true });
  symlinkSync(target, path.join(m.home, name));
}

test('the neighbours of a project are hidden wherever it lies, and the system is not', () => {
  const isHidden = (target, project) =>
    personalPlaces(['/home/me'], project).some((place) => `${target}/`.startsWith(`${place}/`));
  expect(isHidden('/mnt/c/Users/me', '/home/me/app')).toBe(true);
  expect(isHidden('/usr/src/b', '/usr/src/a')).toBe(true);
  expect(isHidden('/opt/company/b', '/opt/company/a')).toBe(true);
  expect(isHidden('/opt/tool', '/opt/a')).toBe(false);
  expect(isHidden('/usr/local/bin', '/usr/local/a')).toBe(false);
});

const DECLARATIONS = {
  npm: ['package.json', (to) => JSON.stringify({ dependencies: { a: `file:${to}` } }), 'package.json'],
  Yarn: ['package.json', (to) => JSON.stringify({ resolutions: { a: `portal:${to}` } }), 'package.json'],
  pnpm: ['pnpm-workspace.yaml', (to) => `overrides:\r\n  a: link:${to}\r\n`, 'package.json'],
  TypeScript: ['tsconfig.json', (to) => `{ // comment\n"references": [{ "path": "${to}" }] }`, 'tsconfig.json'],
  Cargo: ['Cargo.toml', (to) => `[patch.crates-io]\na = { path = '${to}' }`, 'Cargo.toml'],
  Go: ['go.mod', (to) => `replace a v1.0.0 => "${to}" // local\r\n`, 'go.mod'],
  'go.work': ['go.work', (to) => `use (\n\t.\n\t"${to}"\n)`, 'go.mod'],
  uv: ['pyproject.toml', (to) => `a = { path = "${to}", editable = true }`, 'pyproject.toml'],
  pip: ['requirements-dev.txt', (to) => `-e ${to}[test]  # local\r\n`, 'setup.py'],
  Gradle: ['settings.gradle.kts', (to) => `includeBuild("${to}")`, 'build.gradle'],
  Maven: ['pom.xml', (to) => `<module>${to}</module>`, 'pom.xml'],
  Bundler: ['Gemfile', (to) => `gem 'a', path: '${to}'`, 'a.gemspec'],
};

test.each(Object.keys(DECLARATIONS))('a path that %s declares counts only if a package is there', (tool) => {
  const [manifest, declare, sign] = DECLARATIONS[tool];
  const { home, workspace } = machine();
  const search = { project: workspace, workspace, home, sitePackages: [], cargoSettings: [], isAllowed: () => true };
  const found = () => pathDependencies(search).filter((target) => target.startsWith(home));
  const names = fc.stringMatching(/^lib[a-cé ._-]{0,6}z$/);
  fc.assert(
    fc.property(names, fc.constantFrom('..', `${home}/code`), fc.constantFrom('', '/'), (name, from, end) => {
      writeFiles(home, { [`code/${name}/letter.txt`]: '', [`code/app/${manifest}`]: declare(`${from}/${name}${end}`) });
      expect(found()).toEqual([]);
      writeFiles(home, { [`code/${name}/${sign}`]: '' });
      expect(found()).toEqual([`${home}/code/${name}`]);
      rmSync(`${home}/code/${name}`, { recursive: true });
    }),
    { seed: 1, numRuns: 15 },
  );
});

describe.skipIf(noBubblewrap)('what a sandbox shows of the home folder', () => {
  test('toolchains run in each layout, and the folders around them stay hidden', () => {
    // The folder on PATH, and a file that its program needs.
    const layouts = {
      '.pyenv/shims': '.pyenv/versions/3.13/lib/a',
      '.nvm/versions/node/v22/bin': '.nvm/versions/node/v22/lib/a',
      '.cargo/bin': '.rustup/toolchains/stable/a',
      'apps/conda/envs/work/bin': 'apps/conda/conda-meta/a',
      '.local/share/mise/shims': '.local/share/mise/installs/go/a',
      '.asdf/shims': '.asdf/installs/a',
      '.volta/bin': '.volta/tools/a',
      '.sdkman/candidates/java/current/bin': '.sdkman/candidates/java/21/lib/a',
      'code/tool/bin': 'code/tool/lib/a',
      bin: 'bin/data',
      'code/bin': 'code/bin/data',
      'Documents/bin': 'Documents/bin/data',
      '.local/bin': '.local/lib/python3/a',
    };
    const secrets = ['Documents/a', 'code/other/.env', 'code/tool/.env', 'bin/.env', '.local/share/notes/a', 'a'];
    const m = machine({ ...filled(Object.values(layouts), ''), ...filled(secrets, 'SECRET') });
    link(m, '.sdkman/candidates/java/current', '21');
    const programs = { ...layouts, 'apps/linked/1.0/bin': 'apps/linked/1.0/lib/a' };
    const commands = Object.entries(programs).map(([folder, needed], index) => {
      writeFiles(m.home, { [needed]: '', [`${folder}/tool${index}`]: `#!/bin/sh\ncat ~/${needed}` });
      chmodSync(`${m.home}/${folder}/tool${index}`, 0o755);
      return `tool${index}`;
    });
    link(m, 'apps/linked/current', '1.0');
    link(m, `.local/bin/${commands.at(-1)}`, `../../apps/linked/current/bin/${commands.at(-1)}`);
    const PATH = [...Object.keys(layouts).map((folder) => `${m.home}/${folder}/`), m.home, '/usr/bin:/bin'].join(':');
    expect(m.succeeding(commands, { env: { PATH } })).toEqual(commands);
    expect(m.run('grep -Rl SECRET ~', { env: { PATH } }).stdout).toBe('');
  });

  test('dependencies are readable without their secrets, and a manifest opens nothing else', () => {
    const plain = ['code/a/src/lib.rs', 'code/a/.env.example', 'libs/b/lib.rs', 'code/linked/a.js', 'code/py/src/a.py'];
    const dependencies = Object.fromEntries(
      ['~', '../..', '../../Documents', '../../.ssh', '../../.claude/plugin', '../other', '../../keys.json'].map(
        (to, index) => [index, `file:${to}`],
      ),
    );
    const m = machine({
      ...filled(plain, 'PLAIN'),
      ...filled(['code/a/.env', 'code/a/config/secrets.yml', 'code/a/.git/config', 'libs/c/lib.rs'], 'SECRET'),
      ...filled(['Documents/a', '.ssh/a', '.claude/plugin/a', 'code/other/a', 'keys.json', 'code/parent/a'], 'SECRET'),
      ...filled(
        ['.', 'Documents', '.ssh', '.claude/plugin', 'code/linked'].map((at) => `${at}/package.json`),
        '{}',
      ),
      'code/app/package.json': JSON.stringify({ dependencies }),
      'code/app/crates/x/Cargo.toml': 'a = { path = "../../../a" }',
      'code/a/Cargo.toml': 'b = { path = "../../libs/b" }',
      'libs/b/Cargo.toml': '',
      'libs/Cargo.toml': '[workspace] # PLAIN',
      'code/app/pom.xml': '<parent><relativePath>../parent</relativePath></parent>',
      'code/parent/pom.xml': 'PLAIN',
      'code/app/tsconfig.json': '{ "extends": "../base" }',
      'code/base.json': '{ "compilerOptions": "PLAIN" }',
      'code/app/.venv/pyvenv.cfg': '',
      'code/py/setup.py': '',
    });
    writeFiles(m.workspace, { '.venv/lib/python3/site-packages/a.pth': `${m.home}/code/py/src\n` });
    link(m, 'code/app/node_modules/@scope/linked', '../../../linked');
    const expected = [...plain, 'libs/Cargo.toml', 'code/parent/pom.xml', 'code/base.json'];
    expect(m.ok('cd; grep -rl PLAIN').split('\n').sort()).toEqual(expected.sort());
    expect(m.run('grep -Rl SECRET ~').stdout).toBe('');
    expect(m.succeeding(['touch ../a/src/new', 'touch ../a/new'])).toEqual([]);
  });

  test('git follows its includes and ignore file, and commits for a user who signs', () => {
    const m = machine({
      'dotfiles/gitconfig':
        '[include]\npath = ~/dotfiles/work # office\n[commit]\ngpgsign = true\n[tag]\ngpgSign = true',
      'dotfiles/work': '[alias]\nsave = commit\n[core]\nexcludesFile = "~/dotfiles/my ignores"',
      'dotfiles/my ignores': '*.log',
      'dotfiles/other': 'SECRET',
    });
    link(m, '.gitconfig', 'dotfiles/gitconfig');
    commitAll(m.workspace);
    expect(m.ok('touch a a.log; git add .; git save -qm a; git tag -m v v1; git ls-files')).toBe('a');
    expect(m.succeeding(['cat ~/dotfiles/other'])).toEqual([]);
  });

  test('tool settings appear without their logins, and stay valid', () => {
    const secret = 'Zq7vN2xK9mB4tR8wL5pD';
    const m = machine({
      'dotfiles/gitconfig': `[user]\r\n\tname = Me\r\n[github]\r\n\ttoken = ${secret}\r\n[http]\r\n\textraHeader = "Authorization: Bearer ${secret}"\r\n[url "https://me:${secret}@example.invalid/"]\r\n\tinsteadOf = ssh://git@example.invalid/\r\n`,
      '.config/pip/pip.conf': `[global]\nindex-url = https://me:${secret}@example.invalid/simple\n`,
      '.config/uv/uv.toml': `publish-token = "${secret}"\ncredential-providers = ["keyring"]\n`,
      '.condarc': `channels:\n  - https://example.invalid/t/ab-${secret}/private\n`,
      '.config/git/config': `[alias]\npat = p\n[http]\nextraHeader = PRIVATE-TOKEN: ${secret}\n# token = ${secret}\n[github] token = ${secret}\n[credential]\nhelper = "!f() { echo \\"password=${secret}\\"; }; f"\n`,
      '.config/husky/init.sh': '#!/bin/sh\nkey=$1\n',
      '.pip/pip.conf': `[global]\nextra-index-url =\n  https://me:${secret}@auth.example.invalid:8443/simple\n`,
      '.config/mise/conf.d/a.toml': `env = { "MY_TOKEN" = "${secret}" }\n`,
      '.cargo/config.toml': `registries.mine = { index = "https://example.invalid/", token = "${secret}" }\n`,
      '.bazelrc': `build --remote_header=x-cache-api-key=${secret}\n`,
      '.Rprofile': `Sys.setenv(GITHUB_TOKEN = '${secret}')\n`,
    });
    link(m, '.gitconfig', 'dotfiles/gitconfig');
    const seen = m.ok(
      'set -e; cd; git config --list; cat .config/pip/pip.conf .config/uv/uv.toml .condarc .config/git/config ' +
        '.pip/pip.conf .config/mise/conf.d/a.toml .cargo/config.toml .bazelrc .Rprofile .config/husky/init.sh',
    );
    expect(seen).toContain('key=$1');
    expect(seen).toContain('https://me:0@auth.example.invalid:8443/simple');
    expect(seen).not.toContain(secret);
    expect(seen).toMatch(/user.name=Me.*ssh:..git@example.*invalid.simple.*\["keyring"\].*\/private/s);
  });

  test('folders that vanish after the policy was made do no harm', () => {
    const m = machine(filled(['tools/a/bin/a', 'extra/a', 'notes/a', '.cargo/bin/a', '.aws/a', '.gitconfig'], ''));
    const { command, env } = m.wrap('echo ran', {
      env: { PATH: `${m.home}/tools/a/bin:/usr/bin:/bin` },
      writable: [`${m.home}/extra`],
      readable: [`${m.home}/notes`],
    });
    for (const name of ['tools', 'extra', 'notes', '.cargo', '.aws', '.gitconfig'])
      rmSync(`${m.home}/${name}`, { recursive: true });
    expect(spawnSync(command[0], command.slice(1), { env, encoding: 'utf8' })).toMatchObject({ stdout: 'ran\n' });
  });
});
