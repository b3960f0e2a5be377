import fc from 'fast-check';
import { expect, test } from 'vitest';
import { VARIABLES } from '../../src/settings/schema.ts';
import { loadSettings } from '../../src/settings/settings.ts';

const load = (env) => loadSettings({ HOME: '/home/u', ...env }, '/srv/project');

test('an empty environment gives the documented defaults', () => {
  expect(load({ GSA_MAX_STEPS: '' })).toMatchObject({
    problems: [],
    provider: 'glm',
    workspace: '/srv/project',
    sessionRoot: '/home/u/.gsa-sessions',
    maxSteps: 100,
    runTimeoutMs: 1_800_000,
    providers: { glm: { ready: false, maxConcurrent: 1 }, nim: { ready: false, maxConcurrent: 4 } },
  });
});

test('pasted values work: spaces, quotes, ~, a trailing slash and any letter case', () => {
  const settings = load({
    ZAI_API_KEY: ' "abc.def"\r\n',
    GSA_WORKSPACE: "'~/mon projét/'",
    GSA_ALLOW_WRITE: 'No',
    GSA_SANDBOX: 'REQUIRE',
    GSA_WRITABLE: '~/a, /b:/c',
    GSA_SUPERVISOR_CMD: '"/opt/my reviewer" --mode "strict"',
    NVIDIA_API_KEY: '${user_config.nvidia_api_key}',
  });
  expect(settings).toMatchObject({
    problems: [],
    providers: { glm: { key: 'abc.def' }, nim: { ready: false } },
    workspace: '/home/u/mon projét',
    allowWrite: false,
    sandbox: 'require',
    writable: ['/home/u/a', '/b', '/c'],
    supervisorCommand: '"/opt/my reviewer" --mode "strict"',
  });
});

test.each([
  [{ ANTHROPIC_AUTH_TOKEN: 'own' }, 'own'],
  [{ ANTHROPIC_AUTH_TOKEN: 'own', ANTHROPIC_BASE_URL: 'https://api.z.ai/api/anthropic' }, 'own'],
  [{ ANTHROPIC_AUTH_TOKEN: 'own', ANTHROPIC_BASE_URL: 'http://gw:1', GSA_BASE_URL: 'http://gw:1/' }, 'own'],
  [{ ANTHROPIC_AUTH_TOKEN: 'sk-ant-oat01' }, undefined],
  [{ ANTHROPIC_AUTH_TOKEN: 'theirs', ANTHROPIC_BASE_URL: 'https://notz.ai' }, undefined],
  [{ ANTHROPIC_AUTH_TOKEN: 'theirs', GLM_API_KEY: 'own' }, 'own'],
])('%j gives the GLM key %s', (env, key) => {
  expect(load(env).providers.glm.key).toBe(key);
});

test('a mainland token goes to the mainland host', () => {
  const url = 'https://open.bigmodel.cn/api/anthropic';
  expect(load({ ANTHROPIC_AUTH_TOKEN: 'own', ANTHROPIC_BASE_URL: url }).providers.glm.baseUrl).toBe(url);
});

test('nim is the default provider only when it alone is set up', () => {
  expect(load({ NVIDIA_API_KEY: 'n' }).provider).toBe('nim');
  expect(load({ GSA_NIM_BASE_URL: 'http://localhost:8000' }).provider).toBe('nim');
  expect(load({ NVIDIA_API_KEY: 'n', GLM_API_KEY: 'g' }).provider).toBe('glm');
});

test('a bad setting is named with its value, unless that is a key', () => {
  expect(load({ GSA_MAX_STEPS: 'lots', GLM_API_KEY: 'two words' }).problems).toEqual([
    expect.stringMatching(/^GLM_API_KEY is not valid: must be the key alone/),
    'GSA_MAX_STEPS="lots" is not valid: must be a whole number. Correct it or unset it.',
  ]);
});

test('no value of any variable throws, and each problem names its variable', () => {
  fc.assert(
    fc.property(fc.constantFrom(...Object.keys(VARIABLES)), fc.string({ unit: 'grapheme' }), (name, value) => {
      for (const problem of load({ [name]: value }).problems) expect(problem).toContain(name);
    }),
    { seed: 1, numRuns: 300 },
  );
});
