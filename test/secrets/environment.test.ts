import { expect, test } from 'vitest';
import { words } from '../../src/common/words.ts';
import { scrubEnvironment } from '../../src/secrets/environment.ts';

const named = (names) => Object.fromEntries(words(names).map((name) => [name, 'value']));

test('keeps what toolchains need', () => {
  const env = {
    ...named(`PATH HOME LANG JAVA_HOME VIRTUAL_ENV GOPATH GOPRIVATE CARGO_HOME NODE_OPTIONS NODE_EXTRA_CA_CERTS NO_PROXY
      GIT_AUTHOR_NAME GIT_SSL_CAINFO GIT_CONFIG_GLOBAL TOKENIZERS_PARALLELISM COREPACK_INTEGRITY_KEYS MAX_TOKENS
      PYTHON_KEYRING_BACKEND npm_config_registry PKG_CONFIG_PATH NODE_ENV XDG_SESSION_TYPE ELECTRON_RUN_AS_NODE`),
    HTTPS_PROXY: 'http://proxy.example:3128',
    PIP_INDEX_URL: 'https://mirror.example:8443/simple/@team',
    DATABASE_URL: 'postgres://app@localhost:5432/app',
    REVISION: '3f786850e387550fdab836ed7e6dc881de23001b',
    JAVA_TOOL_OPTIONS: '-Xmx1g -Dfile.encoding=UTF-8',
    EMPTY: '',
  };
  expect(scrubEnvironment({ ...env, UNSET: undefined }, [])).toEqual(env);
});

test('drops secret names and all that belongs to the parent', () => {
  const env = named(`GITHUB_TOKEN OPENAI_API_KEY AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD db_pass SENTRY_DSN apiKey
    npm_config__authToken GOOGLE_APPLICATION_CREDENTIALS ANTHROPIC_MODEL CLAUDECODE CLAUDE_CONFIG_DIR GSA_MODEL
    SSH_AUTH_SOCK DOCKER_HOST DBUS_SESSION_BUS_ADDRESS GIT_ASKPASS BASH_ENV ENV BASH_FUNC_ls%% GIT_DIR GIT_INDEX_FILE
    GIT_CONFIG_COUNT GIT_CONFIG_VALUE_0 npm_config_local_prefix npm_package_name`);
  expect(scrubEnvironment(env, [])).toEqual({});
});

test('drops secret values under innocent names', () => {
  const env = {
    DATABASE_URL: 'postgres://app:pw@db/app',
    GH: `ghp_${'a1'.repeat(18)}`,
    CERT: '-----BEGIN PRIVATE KEY-----\nabc',
    CONNECTION: 'Server=db;Password=hunter2',
    OLD_SHELL_FUNCTION: '() { :; }',
    SERVICE_TOKEN: 'q8Zr4mX0vLp2Tn7Ws5',
    HEADER: 'Bearer q8Zr4mX0vLp2Tn7Ws5',
  };
  expect(scrubEnvironment(env, [])).toEqual({});
});

test('passes names on request, but no provider key under any name', () => {
  const env = { GLM_API_KEY: ' "glm-k3y-1" ', NVIDIA_API_KEY: 'nim-k3y-2', COPY: 'x glm-k3y-1', NPM_TOKEN: 'mine' };
  expect(scrubEnvironment(env, [...Object.keys(env), 'ABSENT'])).toEqual({ NPM_TOKEN: 'mine' });
});

test('a dummy key takes no other variable with it', () => {
  expect(scrubEnvironment({ NVIDIA_API_KEY: 'ollama', PATH: '/opt/ollama/bin' }, [])).toEqual({
    PATH: '/opt/ollama/bin',
  });
});
