import { spawnSync } from 'node:child_process';
import { readdirSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { commitAll, git, writeFiles } from '../support/scratch.ts';
import { lacks, machine, noBubblewrap } from './machine.ts';

const HOMES = {
  'an empty home': {},
  'a used home': {
    '.npm/_cacache/a': '',
    '.cargo/bin/a': '',
    '.cache/go-build/a': '',
    'go/bin/a': '',
    '.gradle/a': '',
  },
};

describe.skipIf(noBubblewrap).each(Object.keys(HOMES))('real work inside bubblewrap, with %s', (home) => {
  const project = (files) => {
    const m = machine(HOMES[home]);
    writeFiles(m.workspace, files);
    return m;
  };

  test('npm install, npm test and npx', () => {
    const m = project({
      'package.json': JSON.stringify({ scripts: { test: 'greet' } }),
      'dep/package.json': JSON.stringify({ name: 'greet', version: '1.0.0', bin: 'index.js' }),
      'dep/index.js': '#!/usr/bin/env node\nconsole.log("hello")',
    });
    const script = 'npm pack ./dep >&2; npx -y file:greet-1.0.0.tgz; npm install ./greet-1.0.0.tgz >&2; npm test -s';
    expect(m.ok(script, { env: { npm_config_offline: 'true', npm_config_audit: 'false' } })).toBe('hello\nhello');
    expect(readdirSync(m.workspace).filter((name) => name.startsWith('.'))).toEqual([]);
  });

  test.skipIf(lacks('cargo'))('cargo test, with a dependency to fetch', () => {
    const m = project({
      'dep/Cargo.toml': '[package]\nname = "dep"\nversion = "0.1.0"',
      'dep/src/lib.rs': 'pub const N: u8 = 1;',
      'src/lib.rs': 'extern crate dep; #[test] fn one() { assert_eq!(dep::N, 1); }',
    });
    const manifest = `[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\ndep = { git = "file://${m.workspace}/dep" }`;
    writeFiles(m.workspace, { 'Cargo.toml': manifest });
    expect(m.ok('(cd dep; git init -q; git add .; git commit -qm a); cargo test --lib')).toContain('1 passed');
  });

  test.skipIf(lacks('go'))('go build', () => {
    const m = project({ 'go.mod': 'module app', 'a.go': 'package app' });
    expect(m.ok('go build; mkdir -p "$(go env GOMODCACHE)/cache"; go list')).toBe('app');
  });

  test.skipIf(lacks('gradle'))('gradle', () => {
    const m = project({ 'settings.gradle': '', 'build.gradle': 'task hi { doLast { println "hello" } }' });
    expect(m.ok('gradle -q --offline hi')).toBe('hello');
  });
});

describe.skipIf(noBubblewrap)('real work inside bubblewrap', () => {
  test.skipIf(spawnSync('python3', ['-c', 'import ensurepip']).status !== 0)('python -m venv and pip', () => {
    const script = 'python3 -m venv .venv; d=$(.venv/bin/pip cache dir); mkdir -p $d; echo $d';
    expect(machine().ok(script)).toBe('/tmp/.tool-caches/.cache/pip');
  });

  test.skipIf(lacks('make'))('make', () => {
    const m = machine({
      'code/app/Makefile': 'out: in\n\tcp in $$TMPDIR/x && mv $$TMPDIR/x out',
      'code/app/in': 'made',
    });
    m.ok('make');
    expect(m.read('code/app/out')).toBe('made');
  });

  test.skipIf(lacks('mvn'))('maven', () => {
    const coordinates = '<groupId>a</groupId><artifactId>b</artifactId><version>1</version>';
    const m = machine({ 'code/app/pom.xml': `<project><modelVersion>4.0.0</modelVersion>${coordinates}</project>` });
    expect(m.ok('mvn -B -o validate')).toContain('BUILD SUCCESS');
  });
});

test.skipIf(noBubblewrap || lacks('pnpm'))('pnpm keeps its store out of the workspace', () => {
  const m = machine({ 'code/app/package.json': '{}', 'code/app/pnpm-lock.yaml': '' });
  expect(m.ok('pnpm store path')).toMatch(/^\/tmp\/\.tool-caches\/pnpm\//);
  expect(readdirSync(m.workspace)).toEqual(['package.json', 'pnpm-lock.yaml']);
});

test.skipIf(noBubblewrap || lacks('pre-commit'))('pre-commit runs a hook that only its cache has', () => {
  const hook = '- {id: hi, name: hi, entry: echo, language: system, always_run: true}';
  const m = machine({ 'hooks/.pre-commit-hooks.yaml': hook });
  const rev = git(commitAll(`${m.home}/hooks`), 'rev-parse', 'HEAD').trim();
  const config = `repos: [{repo: ${m.home}/hooks, rev: ${rev}, hooks: [{id: hi}]}]`;
  writeFiles(m.workspace, { '.pre-commit-config.yaml': config });
  spawnSync('pre-commit', ['install', '--install-hooks'], { cwd: commitAll(m.workspace), env: m.confinement().env });
  rmSync(`${m.home}/hooks`, { recursive: true });
  expect(m.ok('touch a; git add a; git commit -m a 2>&1')).toMatch(/hi\.+Passed/);
});
