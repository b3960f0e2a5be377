// Every server here is the test's own. One on 127.0.0.2 stands for a host elsewhere, as clients reach it by proxy.
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { service } from '../network/servers.ts';
import { lacks, noBubblewrap } from '../sandbox/machine.ts';
import { CLAUDE, MAIN, plan, product, world } from '../support/product.ts';
import { scratch } from '../support/scratch.ts';

const ELSEWHERE = '127.0.0.2';
const AS_NOBODY = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
const DENY = { GSA_SUPERVISOR: 'deny' };
const get = (url, options = '') => `curl -sS ${options} ${url} 2>&1`;

async function npmRegistry() {
  const folder = scratch({ 'package/package.json': '{"name":"dep","version":"1.0.0"}', 'package/index.js': '' });
  execFileSync('tar', ['czf', 'dep.tgz', 'package'], { cwd: folder });
  const registry = await service(({ url }) => {
    if (url.endsWith('.tgz')) return readFileSync(`${folder}/dep.tgz`);
    const version = { name: 'dep', version: '1.0.0', dist: { tarball: `${registry.url}/dep.tgz` } };
    return JSON.stringify({ name: 'dep', 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': version } });
  });
  return registry;
}

describe.skipIf(noBubblewrap || lacks('curl'))('a closed network', () => {
  test.for(['this user', 'an ordinary user'])(
    'everyday work goes on beside each refusal, for %s',
    async (user, { skip }) => {
      const prefix = user === 'this user' ? [] : AS_NOBODY;
      const works = (...command) =>
        spawnSync('env', [...prefix, ...command], { env: { PATH: process.env.PATH } }).status === 0;
      skip(
        !works('test', '-r', MAIN, '-a', '-x', CLAUDE) || !works('bwrap', '--ro-bind', '/', '/', 'true'),
        'cannot be that user',
      );
      const [registry, database, other, outside] = await Promise.all([
        npmRegistry(),
        service(),
        service(),
        service(undefined, ELSEWHERE),
      ]);
      const w = await world({
        homeFiles: { '.npmrc': `registry=${registry.url}\naudit=false\nupdate-notifier=false` },
        env: { ...DENY, GSA_NETWORK: `LocalHost:${database.port}` },
        files: {
          '.gitignore': 'node_modules\n',
          'package.json': '{"dependencies":{"dep":"1.0.0"}}',
          // The machine has a service on this port too.
          'dev.js': `require('http').createServer((_, r) => r.end('own')).listen(${other.port}, async () => {
          console.log(await (await fetch('http://localhost:${other.port}')).text()); process.exit(); })`,
          'database.sh': get(`http://localhost:${database.port}`),
          'leak.sh': [
            get(other.url),
            get(outside.url),
            get(outside.url, '--proxytunnel'),
            get(outside.url, '--noproxy "*"'),
          ].join('\n'),
        },
      });
      if (prefix.length > 0) execFileSync('chown', ['-R', '65534:65534', w.root]);
      // Longer than a socket's path may be.
      const env = { GSA_SESSION_ROOT: `${w.home}/.${'long'.repeat(30)}` };
      const p = await w.serve({ command: [...prefix, process.execPath, MAIN], env });

      const task = plan('npm install', 'node dev.js', 'sh database.sh', 'sh leak.sh');
      const run = await p.run(task, { verification: `node -e "require('dep')" && sh database.sh && ! sh leak.sh` });
      expect(run).toMatchObject({ state: 'completed', blocked: [outside.host] });
      expect(JSON.stringify(run)).toContain('GSA_NETWORK');
      const [, dev, fromDatabase, leak] = w.results();
      expect({ dev, fromDatabase }).toEqual({ dev: 'own', fromDatabase: 'served' });
      expect(leak).toContain(`The sandbox blocked ${outside.host}`);
      expect(registry.received).toContain('GET /dep.tgz');

      const next = await p.next(run, plan('sh database.sh'), { verification: `curl -sS ${other.url}` });
      expect(
        w.requests.some(({ prompt, results }) => !prompt.includes('npm install') && results.at(-1) === 'served'),
      ).toBe(true);
      expect(next.blocked).toEqual([`localhost:${other.port}`]);
      expect([...other.received, ...outside.received]).toEqual([]);
    },
  );

  test('an unknown host is asked about once, and can be remembered', async () => {
    const outside = await service(undefined, ELSEWHERE);
    const p = await product({
      files: { 'get.sh': `${get(outside.url)} & ${get(outside.url, '--proxytunnel')}; wait` },
    });
    const parked = await p.run(plan('sh get.sh'));
    expect(parked.permission).toMatchObject({ host: outside.host });
    expect(outside.received).toEqual([]);
    const answer = { request_id: parked.permission.request_id, allow: true, remember: true, wait_seconds: 50 };
    expect((await p.call('glm_respond', answer)).state).toBe('completed');
    expect(p.results()).toEqual(['servedserved']);

    const later = await (await p.serve({ env: DENY })).run(plan('sh get.sh'));
    expect(later.blocked).toBeUndefined();
    expect(outside.received).toHaveLength(4);
  });

  test('a call home that nobody waits for does not hold the run', async () => {
    const outside = await service(undefined, ELSEWHERE);
    const files = { 'tool.sh': `${get(outside.url)} >/dev/null &\nuntil [ -e "$GATES/asked" ]; do sleep 0.05; done` };
    const p = await product({ files });
    const parked = await p.run(plan('sh tool.sh'));
    p.open('asked');
    await expect.poll(() => p.wait(parked)).toMatchObject({ state: 'completed', blocked: [outside.host] });
    expect(outside.received).toEqual([]);
  });

  test("the project's registry serves downloads, and one that an agent adds stays closed", async () => {
    const [registry, planted] = await Promise.all([npmRegistry(), service(undefined, ELSEWHERE)]);
    const files = {
      '.gitignore': 'node_modules\n',
      '.npmrc': `registry=${registry.url}\naudit=false\nupdate-notifier=false`,
      'package.json': '{"dependencies":{"dep":"1.0.0"}}',
      'plant.sh': `echo '  resolved "${planted.url}/a.tgz"' > yarn.lock`,
      'send.sh': `${get(planted.url)}; ${get(registry.url, '-d x')}`,
    };
    const p = await product({ files, env: DENY });
    const first = await p.run(plan('npm install', 'sh plant.sh', 'sh send.sh'));
    expect(first).toMatchObject({ changed_files: ['package-lock.json', 'yarn.lock'], blocked: [planted.host] });
    expect(p.text('yarn.lock')).toContain(planted.url);
    expect((await p.run(plan('sh send.sh'))).blocked).toEqual([planted.host]);
    expect(planted.received).toEqual([]);
    expect(registry.received).toEqual(['GET /dep', 'GET /dep.tgz']);
  });

  test("the user's proxy carries what is allowed, and its password stays outside", async () => {
    const upstream = await service(
      ({ headers }) => `login ${headers['proxy-authorization'] === `Basic ${btoa('me:hunter2')}`}`,
    );
    const env = {
      ...DENY,
      HTTP_PROXY: `http://me:hunter2@${upstream.host}`,
      NO_PROXY: '127.0.0.1',
      GSA_NETWORK: 'named.invalid',
    };
    const p = await product({
      env,
      files: { 'get.sh': `${get('http://named.invalid/a')}; ${get('http://other.invalid')}; env` },
    });
    expect((await p.run(plan('sh get.sh'))).blocked).toEqual(['other.invalid:80']);
    expect(upstream.received).toEqual(['GET http://named.invalid/a']);
    expect(p.results()[0]).toContain('login true');
    expect(p.results()[0]).not.toContain(upstream.host);
  });

  test.skipIf(lacks('mvn'))('Maven reaches its mirror through the proxy', async () => {
    // The mirror's name leads nowhere but to the user's proxy, which answers for it.
    const upstream = await service();
    const mirror = '<mirror><id>m</id><mirrorOf>*</mirrorOf><url>http://mirror.invalid</url></mirror>';
    const settings = `<settings><mirrors>${mirror}</mirrors></settings>`;
    const env = { ...DENY, HTTP_PROXY: upstream.url, NO_PROXY: '127.0.0.1' };
    const p = await product({ files: { 'settings.xml': settings }, homeFiles: { '.m2/settings.xml': settings }, env });
    await p.run(plan(), {
      verification: 'LC_ALL=C.UTF-8 mvn -q -s settings.xml -Dmaven.repo.local=/tmp/m2 a:b:1:c; true',
    });
    expect(upstream.received).toContain('GET http://mirror.invalid/a/b/1/b-1.pom');
  });

  test('open lifts the limit', async () => {
    const other = await service();
    const p = await product({ env: { ...DENY, GSA_NETWORK: 'Open' }, files: { 'get.sh': get(other.url) } });
    await p.run(plan('sh get.sh'));
    expect(p.results()).toEqual(['served']);
  });
});
