import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { providerFault, resetTime } from '../../src/relay/faults.ts';
import { Retries } from '../../src/relay/retries.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { scratch } from '../support/scratch.ts';
import { events, KEYS, PASSING_FAULTS, PROVIDERS, refuse, setUp, streaming, unfinished, zai } from './harness.ts';

const HOUR = 3_600_000;

const blockFiles = (stateDir) => readdirSync(stateDir).filter((name) => name.endsWith('.json'));

function clockAt(time) {
  vi.setSystemTime(time);
  onTestFinished(() => vi.useRealTimers());
}

test.each([
  ['auth', 401, zai(1000)],
  ['auth', 403, { status: 403, title: 'Forbidden', detail: 'Authorization failed' }],
  ['auth', 200, { code: 401, msg: 'token expired or incorrect', success: false }],
  ...[1113, 1304, 1308, 1309, 1310, 1313, 1316, 1321].map((code) => ['quota', 429, zai(code)]),
  ['quota', 429, { error: { code: 1308, message: 'Usage limit reached' } }],
  ['quota', 429, { error: { message: '[1308][Usage limit reached]' } }],
  ['quota', 429, { error: { type: 'insufficient_quota', code: null } }],
  ['quota', 200, zai(1308)],
  ['model', 400, zai(1211)],
  ['model', 429, zai(1311)],
  ['model', 404, { status: 404, detail: "Function 'x': Not found for account 'y'" }],
  ['model', 410, ''],
  ['overflow', 400, zai(1261)],
  ['overflow', 500, { error: { param: 'max_tokens', message: 'max_tokens must be at least 1, got -3.' } }],
  ['overflow', 400, { object: 'error', message: "This model's maximum context length is 8192 tokens." }],
  ['overflow', 400, { error: 'the request exceeds the available context size' }],
  ['overflow', 413, '<html>'],
  ['busy', 429, zai(1302)],
  ['busy', 429, { error: { message: 'quota exceeded, prompt is too long' } }],
  ['transient', 429, zai(1305)],
  ['transient', 400, zai(1234)],
  ['transient', 400, { detail: "Function id 'x': DEGRADED function cannot be invoked" }],
  ['transient', 504, null],
  ['filtered', 400, zai(1301)],
  ['overflow', 400, { error: { message: 'Provider returned error', metadata: { raw: 'prompt is too long' } } }],
  ['rejected', 422, { detail: [{ loc: ['body'], msg: 'Bad', input: 'prompt is too long' }] }],
])('%s: %s %j', (kind, status, body) => {
  expect(providerFault(body, status).kind).toBe(kind);
});

test('a reset time is in UTC+8 unless it has a zone, and may come from Retry-After', () => {
  clockAt('2030-01-01T00:00:00Z');
  const reset = (message, after) => resetTime(providerFault(zai(1308, message), 429, after)) - Date.now();
  expect(reset('Resets at 2030-01-01 09:00:00')).toBe(HOUR);
  expect(reset('Resets at 2030-01-01T09:00:00Z')).toBe(9 * HOUR);
  expect(reset('Resets at 2020-01-01 09:00:00', '7200')).toBe(2 * HOUR);
  expect(reset('Spent', 'Tue, 01 Jan 2030 03:00:00 GMT')).toBe(3 * HOUR);
  expect(providerFault({}, 429, '3600').kind).toBe('quota');
});

test('by default an overload is ridden out for minutes, in pauses of under 40 s', () => {
  const retries = new Retries(loadSettings({}, '/').maxRetries, 500);
  const pauses = Array.from({ length: 50 }, () => retries.pauseAfter(providerFault(zai(1305), 529)) ?? 0);
  expect(pauses.reduce((sum, pause) => sum + pause)).toBeGreaterThan(4 * 60_000);
  expect(Math.max(...pauses)).toBeLessThan(40_000);
  expect(pauses.at(-1)).toBe(0);
});

test('an address that has never answered is given up after a few tries', async () => {
  const onWait = vi.fn();
  const { ask, lease, models } = await setUp({ route: { onWait } });
  models.glm.close();
  await ask();
  expect(lease.failure.message).toMatch(/ECONNREFUSED.*GSA_BASE_URL/);
  expect(onWait.mock.calls.filter(([line]) => line)).toHaveLength(5);
});

describe.each(PROVIDERS)('on %s', (provider) => {
  test.each(Object.keys(PASSING_FAULTS))('%s fails the run once the retries are spent', async (name) => {
    const script = (_, response) => PASSING_FAULTS[name](response, provider);
    const env = {
      GSA_NIM_MODEL: 'only/model',
      GSA_MAX_RETRIES: '1',
      GSA_STALL_TIMEOUT: /stall|no answer/.test(name) ? '0.2' : '',
    };
    const { ask, lease, requests } = await setUp({ provider, script, env });
    expect(await ask()).toMatchObject({ error: { message: expect.stringContaining(`Provider ${provider} kept`) } });
    expect((await ask()).headers.get('x-should-retry')).toBe('false');
    expect(requests).toHaveLength(2);
    expect(lease).toMatchObject({ failure: { reason: 'provider' }, usage: { steps: 0 } });
  });

  test('an error that echoes the key or a secret does not pass them on', async () => {
    const message = `Bad ${KEYS[provider]} hunter2\u001b[2J ${'x'.repeat(195)} ${KEYS[provider]}`;
    const route = { redact: (text) => text.replaceAll('hunter2', '') };
    const script = (_, response) => refuse(response, 402, { error: { message } }, { 'x-echo': KEYS[provider] });
    const { ask, lease, stateDir } = await setUp({ provider, script, route });
    const { raw, headers } = await ask();
    const stored = blockFiles(stateDir).map((name) => readFileSync(path.join(stateDir, name), 'utf8'));
    expect(lease.failure.message).toContain('Bad [redacted]');
    expect(JSON.stringify([raw, [...headers], lease.failure, stored])).not.toMatch(/key-0|hunter2|u001b/);
  });

  test('the words of the model are never taken for an error', async () => {
    const words = JSON.stringify(zai(1308, 'Prompt is too long'));
    const { ask } = await setUp({ provider, script: () => words });
    expect((await ask()).text).toBe(words);
  });

  test('a web page in place of a reply names the base URL', async () => {
    const script = (_, response) => void response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Hello');
    const { ask, lease, requests } = await setUp({ provider, script });
    await ask();
    expect(lease.failure.message).toMatch(/web page.*BASE_URL/);
    expect(requests).toHaveLength(1);
  });
});

describe('a spent quota', () => {
  const spent = (_, response) => refuse(response, 429, zai(1308, 'Your limit will reset at 2030-01-01 09:00:00'));

  test('is remembered by every server until the reset or a new key', async () => {
    clockAt('2030-01-01T00:00:00Z');
    const { ask, lease, relay, start, seen, stateDir } = await setUp({ glm: spent });
    expect(relay.blocked('glm')).toBeUndefined();
    await ask();
    expect(lease.failure).toEqual({ reason: 'quota', message: expect.stringContaining('2030-01-01 01:00:00 UTC') });
    const file = path.join(stateDir, blockFiles(stateDir)[0]);
    expect(JSON.parse(readFileSync(file, 'utf8'))).toMatchObject({ format: 1, until: '2030-01-01T01:00:00.000Z' });
    expect(statSync(stateDir).mode & 0o777).toBe(0o700);
    expect(statSync(file).mode & 0o777).toBe(0o600);

    const second = await start();
    await second.ask();
    expect(second.lease.failure).toEqual(lease.failure);
    expect(second.relay.blocked('glm')).toBe(lease.failure.message);
    expect(seen.glm).toHaveLength(1);
    expect(seen.nim).toHaveLength(0);

    expect((await start({ GLM_API_KEY: 'new-key' })).relay.blocked('glm')).toBeUndefined();
    clockAt('2030-01-01T01:00:01Z');
    expect(relay.blocked('glm')).toBeUndefined();
  });

  test('stops the runs that wait behind the one that found it', async () => {
    const { ask, open, requests } = await setUp({ glm: spent });
    const leases = ['a', 'b', 'c'].map((token) => open(token));
    await Promise.all(['a', 'b', 'c'].map((token) => ask({}, { token })));
    expect(leases.map((lease) => lease.failure.reason)).toEqual(['quota', 'quota', 'quota']);
    expect(requests).toHaveLength(1);
  });

  test('is remembered even if it cannot be saved, and a damaged file blocks nothing', async () => {
    const unsaved = await setUp({ glm: spent, stateDir: path.join(scratch({ file: '' }), 'file', 'state') });
    await unsaved.ask();
    expect(unsaved.relay.blocked('glm')).toContain('quota');

    const { ask, relay, stateDir } = await setUp({ glm: spent });
    await ask();
    writeFileSync(path.join(stateDir, blockFiles(stateDir)[0]), '{"form');
    expect(relay.blocked('glm')).toBeUndefined();
  });

  test('for one model outside the plan leaves the others usable', async () => {
    const glm = ({ body }, response) => (body.model === 'dear' ? refuse(response, 429, zai(1113)) : 'Done.');
    const { ask, open, lease } = await setUp({ glm, route: { model: 'dear' } });
    await ask();
    expect(lease.failure.message).toMatch(/no balance.*not asked again before/);
    open('next', { model: undefined });
    expect((await ask({}, { token: 'next' })).text).toBe('Done.');
  });

  test('moves a run to the fallback, even in the middle of a reply, and later runs start there', async () => {
    const glm = (_, response) => void streaming(response).end(unfinished('glm') + events(zai(1308)));
    const { ask, lease, open, seen } = await setUp({ glm, env: { GSA_FALLBACK: 'nim' } });
    expect((await ask()).content).toEqual([{ type: 'text', text: 'Done.' }]);
    const next = open('next');
    await ask({}, { token: 'next' });
    for (const run of [lease, next]) {
      expect(run).toMatchObject({ provider: 'nim', model: 'first/model', switched: true, failure: undefined });
      expect(run.notes).toEqual([expect.stringContaining('fell back to nim')]);
    }
    expect(seen.glm).toHaveLength(1);
    expect(seen.nim).toHaveLength(2);
  });

  test('on the fallback too fails the run', async () => {
    const { ask, lease, seen } = await setUp({ script: spent, env: { GSA_FALLBACK: 'nim' } });
    await ask();
    expect(lease.failure.reason).toBe('quota');
    expect(seen.glm).toHaveLength(1);
    expect(seen.nim).toHaveLength(1);
  });
});

test.each([401, 404, 500])('a %s never sends code to the fallback', async (status) => {
  const { ask, seen } = await setUp({ glm: (_, response) => refuse(response, status), env: { GSA_FALLBACK: 'nim' } });
  expect((await ask()).error).toBeDefined();
  expect(seen.nim).toEqual([]);
});

test('a retired model is passed over by every server, unless the caller names it', async () => {
  const nim = ({ body }, response) => (body.model === 'first/model' ? refuse(response, 410) : 'Done.');
  const { ask, start, requests } = await setUp({ provider: 'nim', nim });
  await ask();
  const second = await start();
  await second.ask();
  expect(second.lease).toMatchObject({ model: 'second/model', switched: true });
  expect(second.relay.blocked('nim')).toBeUndefined();

  const named = second.open('token', { model: 'first/model' });
  await second.ask();
  expect(named.failure.message).toMatch(/first\/model.*GSA_NIM_MODEL/);
  expect(requests.map(({ body }) => body.model.split('/')[0])).toEqual(['first', 'second', 'second', 'first']);
});

test('a rejected request is tried again only with other beta features, and not for ever', async () => {
  const { ask, lease, requests } = await setUp({ script: (_, response) => refuse(response, 400, zai(1210)) });
  for (const beta of ['a', 'a', 'b', 'c', 'd', 'e']) await ask({}, { headers: { 'anthropic-beta': beta } });
  expect(requests.map(({ headers }) => headers['anthropic-beta'])).toEqual(['a', 'b', 'c']);
  expect(lease.failure.reason).toBe('provider');
});
