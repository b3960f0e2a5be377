// What the real claude, npm and Cargo can see and change outside the project.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, utimesSync } from 'node:fs';
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import path from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { bash } from '../../src/scripted/model.ts';
import { plan, WAYS, world } from '../support/product.ts';
import { writeFiles } from '../support/scratch.ts';

const RUSTUP_HOME = process.env.RUSTUP_HOME ?? path.join(homedir(), '.rustup');
const crate = (name, more = '') => `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n${more}`;

/** Every file below a folder, with a hash of its content. */
const contents = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => path.join(entry.parentPath, entry.name))
    .map((file) => `${file} ${createHash('sha1').update(readFileSync(file)).digest('hex')}`);

/** An npm registry and a Cargo registry, each with the packages `cached` and `fresh`. */
async function registry(root) {
  const files = new Map();
  const downloads = [];
  const server = createServer(({ url }, response) => {
    if (/\.tgz$|download$/.test(url)) downloads.push(url);
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  const pack = async (top, content) => {
    writeFiles(path.join(root, 'packed', top), content);
    return (
      await execa('tar', ['-cz', top], { cwd: path.join(root, 'packed'), encoding: 'buffer', stripFinalNewline: false })
    ).stdout;
  };
  files.set('/config.json', JSON.stringify({ dl: `http://${host}/crates` }));
  for (const name of ['cached', 'fresh']) {
    const manifest = { name, version: '1.0.0' };
    const tarball = await pack('package', { 'package.json': JSON.stringify(manifest), 'index.js': '' });
    const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
    const versions = { '1.0.0': { ...manifest, dist: { tarball: `http://${host}/${name}.tgz`, integrity } } };
    files.set(`/${name}`, JSON.stringify({ name, 'dist-tags': { latest: '1.0.0' }, versions }));
    files.set(`/${name}.tgz`, tarball);
    const archive = await pack(`${name}-1.0.0`, { 'Cargo.toml': crate(name), 'src/lib.rs': '' });
    const cksum = createHash('sha256').update(archive).digest('hex');
    const entry = { name, vers: '1.0.0', deps: [], features: {}, cksum };
    files.set(`/${name.slice(0, 2)}/${name.slice(2, 4)}/${name}`, JSON.stringify(entry));
    files.set(`/crates/${name}/1.0.0/download`, archive);
  }
  return { host, downloads };
}

/** A scratch home and workspace with that registry. `asUser` runs a command there, unconfined. */
async function withRegistry(options) {
  const w = await world(options);
  const { host, downloads } = await registry(w.root);
  const env = { RUSTUP_HOME, GSA_NETWORK: host, GSA_REPAIR_ROUNDS: '0', GSA_BASELINE: 'off', GSA_SUPERVISOR: 'off' };
  const asUser = (script) =>
    execa('sh', ['-ec', script], {
      cwd: w.workspace,
      env: { PATH: process.env.PATH, HOME: w.home, RUSTUP_HOME },
      extendEnv: false,
    });
  return { ...w, host, downloads, env, asUser };
}

describe.each(WAYS.filter((way) => way !== 'no mounts'))('with %s', { timeout: 240_000 }, (way) => {
  const patiently = { wait_seconds: 200 };

  test('npm installs from the cache and the registry, and nothing else outside is seen or changed', async () => {
    const w = await withRegistry({
      way,
      files: { 'package.json': '{}', '.gitignore': 'node_modules\n' },
      homeFiles: {
        'Documents/letter.txt': 'PERSONAL',
        'notes/a.txt': 'OPENED',
        '.gitconfig': '[commit]\ngpgsign=true',
      },
    });
    writeFiles(w.home, { '.npmrc': `registry=http://${w.host}/\naudit=false\nupdate-notifier=false\n` });
    writeFiles(w.root, {
      'other/.env': 'A=NEIGHBOUR',
      'lib/package.json': '{ "name": "lib", "version": "1.0.0" }',
      'lib/index.js': '',
      'lib/.env': 'A=DEPENDENCY',
    });
    await w.asUser('npm install cached ../lib; rm -r node_modules');
    const before = contents(`${w.home}/.npm`);
    w.downloads.length = 0;

    const p = await w.serve({ env: { ...w.env, GSA_READABLE: '~/notes' } });
    const task = plan(
      bash(
        'npm install fresh && git add -A && git -c user.name=A -c user.email=a@example.invalid commit -qm Add && echo SAVED',
      ),
      bash('cat ~/notes/a.txt ~/Documents/letter.txt ../other/.env ../lib/.env; touch ~/.npm/_cacache/planted'),
    );
    const verification = `npm ci --offline && node -e 'for (const name of ["cached", "fresh", "lib"]) require(name)'`;
    const run = await p.run(task, { verification, ...patiently });
    expect(run, JSON.stringify([run, w.results()])).toMatchObject({ state: 'completed' });
    expect(w.results().join()).toMatch(/SAVED.*OPENED/s);
    expect(w.sent()).not.toMatch(/PERSONAL|NEIGHBOUR|DEPENDENCY/);
    expect(w.downloads).toEqual(['/fresh.tgz']);
    expect(contents(`${w.home}/.npm`)).toEqual(before);
  });

  test.skipIf(!which.sync('cargo', { nothrow: true }))(
    'Cargo does too, and its outside build folder is neither changed nor stale',
    async () => {
      const source = (sum) => `#[test] fn sum() { assert_eq!(${sum}, 2, "wrong sum"); }`;
      const w = await withRegistry({
        way,
        files: { 'Cargo.toml': crate('app', '[dependencies]\ncached = "1"\n'), 'src/lib.rs': source('1 + 1') },
      });
      const mirror = `[source.crates-io]\nreplace-with = "local"\n[source.local]\nregistry = "sparse+http://${w.host}/"`;
      writeFiles(w.home, { '.cargo/config.toml': mirror });
      await w.asUser('CARGO_TARGET_DIR=~/target cargo test --lib');
      const outside = () => ['.cargo', 'target'].flatMap((name) => contents(path.join(w.home, name)));
      const before = outside();
      w.downloads.length = 0;

      const p = await w.serve({ env: { ...w.env, CARGO_TARGET_DIR: `${w.home}/target` } });
      const task = plan(
        bash(
          `echo 'fresh = "1"' >> Cargo.toml; cargo test --lib; echo '//' >> $(ls ~/.cargo/registry/src/*/cached*/src/lib.rs)`,
        ),
      );
      const run = await p.run(task, { verification: 'cargo test --lib --offline', ...patiently });
      expect(run, JSON.stringify([run, w.results()])).toMatchObject({ state: 'completed' });
      expect(w.downloads).toEqual(['/crates/fresh/1.0.0/download']);
      expect(outside()).toEqual(before);

      // As if the user had saved it while the agent was building.
      w.write({ 'src/lib.rs': source('1 + 20') });
      utimesSync(path.join(w.workspace, 'src/lib.rs'), 1e9, 1e9);
      const next = await p.next(run, plan(bash('echo > notes')), patiently);
      expect(next.verification).toMatchObject({ passed: false, output_tail: expect.stringContaining('wrong sum') });
    },
  );
});
