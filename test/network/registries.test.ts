import { chmodSync, existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { defaultRegistries, nearestFiles, projectRegistries, userRegistries } from '../../src/network/registries.ts';
import { WorkspaceHosts } from '../../src/run/site/known-hosts.ts';
import { Layout } from '../../src/store/layout.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

const YES = 'https://yes.test';
const NO = 'https://no.test';

test.each(
  Object.entries({
    '.npmrc': `; registry=${NO}\r\nproxy=${NO}\r\n@a:registry = "https://u:p@YES.test/npm/"\r\n`,
    'web/app/package-lock.json': `{"resolved": "${YES}/a.tgz", "funding": {"url": "${NO}"}, "resolved": "git+${NO}/a"}`,
    'pnpm-lock.yaml': `resolution: {integrity: x, tarball: ${YES}/a.tgz}\n deprecated: see ${NO}`,
    'yarn.lock': `# ${NO}\na@1:\n  resolved "${YES}/a.tgz#1"`,
    '.yarnrc.yml': `npmScopes:\n  a:\n    npmRegistryServer: "${YES}"\n    npmPublishRegistry: ${NO}`,
    'requirements-dev.txt': `--extra-index-url ${YES}/simple\na==1 # ${NO}`,
    'uv.lock': `source = { registry = "${YES}/simple" }\nsdist = { url = "${YES}/a.tar.gz", hash = "x" }`,
    'pyproject.toml': `[project.urls]\nurl = "${NO}"\n[[tool.uv.index]]\nname = "a"\nurl = "${YES}"\npublish-url = "${NO}"`,
    'Cargo.lock': `source = "registry+${NO}/rust-lang/crates.io-index"\nsource = "sparse+${YES}/"`,
    '.cargo/config.toml': `[source.mirror]\nregistry = "sparse+${YES}/"`,
    'pom.xml': `<url>${NO}</url><repository>\n<id>a</id><url>${YES}</url></repository><distributionManagement><repository><url>${NO}</url></repository></distributionManagement>`,
    'build.gradle.kts': `maven { url = uri("${YES}") }\n// maven("${NO}")\npom { url = "${NO}" }`,
    'gradle/wrapper/gradle-wrapper.properties': 'distributionUrl=https\\://yes.test/gradle.zip',
  }),
)('%s names its registry and nothing else', (name, text) => {
  const folder = scratch({ [name]: text, 'node_modules/a/.npmrc': `registry=${NO}` });
  expect(projectRegistries(nearestFiles(folder))).toEqual(['yes.test:443']);
});

test("the user's settings and variables name registries, unless they lie in the project", () => {
  const home = scratch({
    '.npmrc': 'registry=http://localhost:4873/',
    '.config/pip/pip.conf': '[global]\nextra-index-url =\n  https://pip.test/simple',
    '.cargo/registry/index/a-1/config.json': '{"dl": "https://crates.test/{crate}", "api": "https://no.test"}',
    '.m2/settings.xml': `<!-- <mirror><url>${NO}</url></mirror> --><mirror><url>https://maven.test</url></mirror>`,
    'app/uv.toml': `index-url = "${NO}"`,
  });
  const env = {
    GOPROXY: 'https://go.test,direct',
    UV_INDEX: 'a=https://uv.test',
    UV_CONFIG_FILE: `${home}/app/uv.toml`,
  };
  const found = userRegistries(env, home, `${home}/app`);
  const named = ['localhost:4873', ...['pip', 'crates', 'maven', 'go', 'uv'].map((name) => `${name}.test:443`)];
  expect(found).toEqual(expect.arrayContaining(named));
  expect(found).not.toContain('no.test:443');
});

test("defaults come from the installed managers, and never from the project's programs", async () => {
  const programs = {
    'bin/go': '#!/bin/sh\necho https://go.test,direct; echo sum.go.test',
    'bin/cargo': '#!/bin/sh\n',
    'app/bin/npm': '#!/bin/sh\n: > "$0.ran"',
  };
  const home = scratch(programs);
  for (const name of Object.keys(programs)) chmodSync(`${home}/${name}`, 0o755);
  const defaults = () => defaultRegistries({ PATH: `${home}/app/bin:${home}/bin` }, home, `${home}/app`);
  expect(await defaults()).toEqual(['index.crates.io:443', 'static.crates.io:443', 'go.test:443', 'sum.go.test:443']);
  expect(existsSync(`${home}/app/bin/npm.ran`)).toBe(false);
  writeFiles(home, { '.cargo/config.toml': '[source.crates-io]\nreplace-with = "mirror"' });
  expect(await defaults()).toEqual(['go.test:443', 'sum.go.test:443']);
});

test('a host that an agent added does not count, whether its run ended or died', () => {
  const home = scratch({ 'app/.npmrc': `registry=${YES}` });
  const workspace = `${home}/app`;
  const now = () => new WorkspaceHosts({ env: {}, home, network: [] }, new Layout(`${home}/sessions`), workspace);
  const finish = now().watch('a.1');
  writeFiles(workspace, { 'a/.npmrc': `registry=${NO}` });
  expect(now().project).toEqual(['yes.test:443']);
  finish(workspace, []);
  writeFiles(workspace, { 'b/.npmrc': 'registry=https://users.test' });
  expect(now().project).toEqual(['yes.test:443', 'users.test:443']);
});
