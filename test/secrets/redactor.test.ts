import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { rmSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { REDACTED, Secrets } from '../../src/secrets/redactor.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

const secretsWith = (env = {}) => new Secrets(loadSettings({ HOME: '/none', ...env }, '/none'));
const forFiles = (files) => secretsWith().forWorkspace(scratch(files));
const base64 = (text) => Buffer.from(text).toString('base64');
const masked = (redactor, text) => {
  const bytes = Buffer.from(text);
  redactor.mask(bytes);
  return bytes.toString();
};
const KEY = 'q8Zr4mX0vLp2Tn7Ws5';

describe('spellings', () => {
  const odd = 'p"ä\\ss/w0rd +&(x)';
  const { server } = secretsWith({ APP_SECRET: odd });

  test.each([
    ['plain', odd],
    ['JSON', JSON.stringify(odd).slice(1, -1)],
    ['JSON in JSON', JSON.stringify(JSON.stringify(odd).slice(1, -1)).slice(1, -1)],
    ['ASCII-only JSON', 'p\\"\\u00e4\\\\ss/w0rd +&(x)'],
    ['URL', encodeURIComponent(odd)],
    ['form', new URLSearchParams({ a: odd }).toString().slice(2)],
    ['hex', Buffer.from(odd).toString('hex')],
  ])('%s', (_, text) => {
    expect(server.redact(`é <${text}>`)).toBe(`é <${REDACTED}>`);
    expect(masked(server, `é <${text}>`)).toBe(`é <${REDACTED.padEnd(Buffer.byteLength(text), '*')}>`);
  });

  test.each(['', 'u', 'u:'])('base64 after %j', (before) => {
    expect(server.redact(base64(before + odd))).toMatch(/^[\w+/]{0,4}\[redacted\][\w+/=]{0,4}$/);
  });

  test('base64 that is broken into lines', () => {
    const { server } = secretsWith({ A_TOKEN: KEY.repeat(3) });
    const lines = base64(`${'#'.repeat(40)}${KEY.repeat(3)}`).replace(/.{76}/, '$&\n');
    const [first, second] = server.redact(lines).split('\n');
    expect(first).toContain(REDACTED);
    expect(second).toContain(REDACTED);
  });
});

test('the server’s redactor knows provider keys and secret variables, passed ones too, and counts', () => {
  const { server } = secretsWith({
    GLM_API_KEY: ' "test-key" ',
    NPM_TOKEN: KEY,
    GSA_PASS_ENV: 'NPM_TOKEN',
    USER: 'jo4nna',
  });
  expect(server.redact(`test-key ${KEY} jo4nna`)).toBe(`${REDACTED} ${REDACTED} jo4nna`);
  expect(server.hits).toBe(2);
  expect(server.mask(Buffer.from('nothing'))).toBe(false);
  expect(server.mask(Buffer.from(KEY))).toBe(true);
});

describe('common values', () => {
  const env = `DB_PASSWORD=postgres\nADMIN_PASSWORD="swordfish"\nSESSION_SECRET=password\nPORT=3000\nNODE_ENV=development
    AUTH_ENABLED=true\nUSE_AUTH=true\nTOKEN_TTL=3600\nJWT_ALGORITHM=HS256\nAPI_KEY=your-api-key-here\nSMTP_PASS=hunter2
    AUTH_HEADER=Authorization\nTLS_KEY=./certs/server.key\nDATABASE_URL=postgres://app:postgres@localhost:5432/app`;

  test('stay in source code', async () => {
    const source = `import postgres from 'postgres'; // a swordfish, hunter25, Authorization, HS256, ./certs/server.key
      const { password, port = 3000, ttl = 3600 } = load('development', 'localhost', true, 'your-api-key-here');
      DB_PASSWORD: postgres\nSESSION_SECRET=password_from_vault\npostgres://app@localhost:5432/app`;
    expect((await forFiles({ '.env': env })).redact(source)).toBe(source);
  });

  test.each([
    ['.env:DB_PASSWORD=postgres\n', '.env:DB_PASSWORD=#\n'],
    ['ADMIN_PASSWORD="swordfish"', 'ADMIN_PASSWORD="#"'],
    ["{ ADMIN_PASSWORD: 'swordfish' }", "{ ADMIN_PASSWORD: '#' }"],
    ['{"ADMIN_PASSWORD":"swordfish"}', '{"ADMIN_PASSWORD":"#"}'],
    ['postgres://app:postgres@localhost', 'postgres://app:#@localhost'],
    ['login:\nhunter2', 'login:\n#'],
  ])('are caught in %j', async (text, expected) => {
    const redactor = await forFiles({ '.env': env });
    expect(redactor.redact(text)).toBe(expected.replace('#', REDACTED));
    expect(redactor.redact(JSON.stringify({ text }))).toBe(JSON.stringify({ text: expected.replace('#', REDACTED) }));
  });
});

describe('a workspace’s secrets', () => {
  test.each([
    ['.env', `\ufeffAPI_KEY=${KEY}\r\nB=1\r\n`],
    ['.env.local', `export API_KEY='${KEY}' # mine`],
    ['packages/web app/.env.production', `# OLD_TOKEN=${KEY}`],
    ['deploy/prod.env', `TOKEN=${KEY}\nTOKEN=other`],
    ['build/.env', `TOKEN=${KEY}`],
    ['deps/api/.env', `TOKEN=${KEY}`],
    ['notion.so/.env', `TOKEN=${KEY}`],
    ['.envrc', `export URL="redis://:${KEY}@cache:6379"`],
    ['.env', `CALLBACK=https://a.example/?user=a&api_key=${KEY}`],
    ['.env', `SIGNING_KEY="first\n${KEY}\nlast"`],
    ['.env', `ACCOUNT='{"type":"service","private_key":"${KEY}"}'`],
    ['.npmrc', `registry=https://npm.example\n//npm.example/:_authToken=${KEY}`],
    ['.mcp.json', JSON.stringify({ mcpServers: { a: { headers: { Authorization: `Bearer ${KEY}` } } } })],
  ])('are found in %s: %j', async (name, content) => {
    expect((await forFiles({ [name]: content })).redact(`first ${KEY} service`)).toBe(`first ${REDACTED} service`);
  });

  test('include a value with a # and a password that its URL encodes', async () => {
    const redactor = await forFiles({ '.env': 'A_PASSWORD=ab#Xk29fj\nURL=mysql://u:s3c%40ret!@db/a' });
    expect(redactor.redact('ab#Xk29fj s3c@ret!')).toBe(`${REDACTED} ${REDACTED}`);
  });

  test.each(['.env.example', '.env.local.sample', 'example.env', 'node_modules/a/.env'])(
    'are not in %s',
    async (name) => {
      expect((await forFiles({ [name]: `API_KEY=${KEY}` })).redact(KEY)).toBe(KEY);
    },
  );

  test('include each line of a private key, but not its public half', async () => {
    const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = pair.privateKey.export({ type: 'pkcs8', format: 'pem' });
    const certificate = pair.publicKey.export({ type: 'spki', format: 'pem' });
    const redactor = await forFiles({ 'certs/key.pem': key, 'certs/public.pem': certificate });
    const lines = key.trim().split('\n');
    expect(lines.map(redactor.redact)).toEqual([lines[0], REDACTED, REDACTED, REDACTED, lines[4]]);
    expect(redactor.redact(JSON.stringify([key]))).toBe(`["${REDACTED}\\n"]`);
    expect(redactor.redact(certificate)).toBe(certificate);
  });

  test('include those of the repository’s root', async () => {
    const root = scratch({ '.git/HEAD': '', '.env': `TOKEN=${KEY}`, 'apps/web/a': '' });
    expect((await secretsWith().forWorkspace(`${root}/apps/web`)).redact(KEY)).toBe(REDACTED);
  });

  test('follow every change, however quick', async () => {
    const workspace = scratch({ 'a/b/file': '' });
    const secrets = secretsWith();
    const redact = async (text) => (await secrets.forWorkspace(workspace)).redact(text);
    expect(await redact(`${KEY}0`)).toBe(`${KEY}0`);
    for (let round = 0; round < 10; round++) {
      writeFiles(workspace, { 'a/b/.env': `TOKEN=${KEY}${round}` });
      expect(await redact(`${KEY}${round}`)).toBe(REDACTED);
    }
    rmSync(`${workspace}/a`, { recursive: true });
    expect(await redact(`${KEY}9`)).toBe(`${KEY}9`);
  });

  test('are not waited for in a FIFO', async () => {
    const workspace = scratch({ '.env.local': `TOKEN=${KEY}` });
    execFileSync('mkfifo', [`${workspace}/.env`]);
    expect((await secretsWith().forWorkspace(workspace)).redact(KEY)).toBe(REDACTED);
  });
});

describe('JSON', () => {
  test.each([
    ['nAb3dEf9h', { a: '\nAb3dEf9h' }],
    ['001fAb3dEf', { a: '\x1fAb3dEf' }],
    ['Ab3dEf9h\\', { a: 'Ab3dEf9h"' }],
    ['a1","b":"c', { a: 'a1', b: 'c' }],
  ])('is left alone where %j appears only by chance', (secret, value) => {
    const json = JSON.stringify(value);
    expect(secretsWith({ A_SECRET: secret }).server.redact(json)).toBe(json);
  });

  test('keeps a number a number', () => {
    const { server } = secretsWith({ A_SECRET: '123456789012' });
    expect(server.redact('[123456789012,"a 123456789012"]')).toBe(`[999999999999,"a ${REDACTED}"]`);
  });

  test('stays valid and loses the secret, whatever both hold', () => {
    const text = (minLength) => fc.string({ unit: fc.constantFrom(...'anu01"\\\n,:é😀 '), minLength, maxLength: 14 });
    const property = fc.property(text(6), text(0), text(0), (part, before, after) => {
      const secret = `n${part}Z7`;
      const { server } = secretsWith({ A_SECRET: secret });
      const json = JSON.stringify({ found: before + secret + after, near: [`\n${part}Z7`, before, after] });
      const lines = masked(server, `${json}\n${json}\n`).trim().split('\n');
      for (const result of [server.redact(json), ...lines]) {
        expect(JSON.parse(result).found).not.toContain(secret);
        expect(JSON.parse(result).near).toHaveLength(3);
      }
      expect(server.redact(before + secret + after)).not.toContain(secret);
    });
    fc.assert(property, { seed: 1, numRuns: 400 });
  });
});
