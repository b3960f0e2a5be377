import fc from 'fast-check';
import { expect, test } from 'vitest';
import { covers, parseHost } from '../../src/common/hosts.ts';
import { staysOffline, withProxy } from '../../src/network/launch.ts';
import { readVariables } from '../../src/settings/variables.ts';

test('GSA_NETWORK takes hosts as people write them', () => {
  const written =
    'API.Example.test., https://u:p@Mirror.test/npm/ postgres://LocalHost:5432/app,*.cdn.test:80,[::1]:81,bücher.test,OPEN';
  expect(readVariables({ GSA_NETWORK: written }).values.GSA_NETWORK?.join(' ')).toBe(
    'api.example.test mirror.test:443 localhost:5432 *.cdn.test:80 [::1]:81 xn--bcher-kva.test open',
  );
});

test.each(['*', 'a.test:99999', 'a.test:0', 'a.test:port', '10.0.0.0/8', 'a.*.test', 'localhost'])(
  '%s is refused with an example',
  (value) => {
    expect(readVariables({ GSA_NETWORK: value }).problems).toEqual([expect.stringMatching(/^GSA_NETWORK=.*such as/)]);
  },
);

test('a pattern covers its own host, and no look-alike', () => {
  const hosts = [
    'a.test:443',
    'a.test:22',
    'b.a.test:443',
    'xa.test:443',
    'a.test.evil.test:443',
    '127.0.0.1:5',
    '127.0.0.2:5',
  ];
  const covered = (pattern) => hosts.filter((host) => covers(pattern, host));
  expect(covered('a.test')).toEqual(['a.test:443', 'a.test:22']);
  expect(covered('a.test:443')).toEqual(['a.test:443']);
  expect(covered('*.a.test')).toEqual(['b.a.test:443']);
  expect(covered('localhost:5')).toEqual(['127.0.0.1:5']);
  expect(parseHost('0x7f.1:5')).toBe('127.0.0.1:5');
});

test('parsing never throws, and gives a form that parses to itself', () => {
  const text = fc.oneof(fc.string(), fc.webUrl(), fc.domain(), fc.ipV6(), fc.ipV4Extended());
  const isStable = (written) => {
    const host = parseHost(written);
    return host === undefined || parseHost(host) === host;
  };
  fc.assert(fc.property(text, isStable), { seed: 1, numRuns: 500 });
});

test('only a plainly local check goes without the forwarder', () => {
  const local = ['true', 'test -f a && ! grep -q x a', '[ -s a ]; exit 1'];
  const others = [
    'npm test',
    'true\nnode a',
    'echo $(node a)',
    'cat a | sh',
    'truer',
    'cat < /dev/tcp/localhost/1',
    'test-all',
  ];
  expect([...local, ...others].filter(staysOffline)).toEqual(local);
});

test("the user's proxy is replaced wherever it is set", () => {
  const url = 'http://u:pw@corporate.test:1';
  const java = '-Xmx1g -Dhttps.proxyHost=corporate.test';
  const env = withProxy(
    { ALL_PROXY: url, https_proxy: url, npm_config_proxy: url, GOPROXY: 'off', JAVA_TOOL_OPTIONS: java },
    7,
  );
  expect(JSON.stringify(env)).not.toContain('corporate');
  expect(env).toMatchObject({ GOPROXY: 'off', JAVA_TOOL_OPTIONS: expect.stringMatching(/^-Xmx1g.*https.proxyPort=7/) });
});
