import { unquote } from '../common/paths.ts';
import type { Environment } from '../common/programs.ts';
import { VARIABLES, type Variable } from '../settings/schema.ts';
import { isSecretName, secretsOf, secretsWithin, strengthOf } from './recognise.ts';

const PROVIDER_KEYS = [
  ...Object.entries<Variable>(VARIABLES).flatMap(([name, { secret, aliases = [] }]) =>
    secret ? [name, ...aliases] : [],
  ),
  'ANTHROPIC_API_KEY',
  'CLAUDE_CODE_OAUTH_TOKEN',
];

/** Variables that belong to the parent, whatever their values. */
const PARENTS = new RegExp(
  `^(?:${[
    // Its model account, and this server's settings
    '(?:ANTHROPIC_|CLAUDE|GSA_|GLM_|ZAI_|CODEX_|MCP_).*',
    // Ways into its agents, daemons, desktop and editor
    '.*_SOCK(?:ET)?|SSH_.*|.*ASKPASS.*|GPG_AGENT_INFO|DOCKER_(?:HOST|CONTEXT|CERT_PATH)|CONTAINER_HOST|DBUS_.*',
    'XDG_RUNTIME_DIR|(?:WAYLAND_)?DISPLAY|XAUTHORITY|(?:SWAY|I3)SOCK|TMUX.*|STY|NVIM.*|KITTY_LISTEN_ON|VSCODE_.*|WSL_INTEROP',
    // Code that a shell would run on starting
    'BASH_ENV|ENV|BASH_FUNC_.*|SHELLOPTS|BASHOPTS|PROMPT_COMMAND|PS[0-4]|ZDOTDIR|CDPATH|IFS|HISTFILE',
    // The repository and the npm script that it was started from
    'GIT_(?:DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|PREFIX|QUARANTINE_PATH|.*OBJECT_DIRECTOR(?:Y|IES))',
    'GIT_CONFIG(?:_PARAMETERS|_COUNT|_KEY_.*|_VALUE_.*)?|(?:OLD)?PWD|INIT_CWD',
    'npm_(?:package_.*|lifecycle_.*|command|config_(?:local_prefix|package|call|yes))',
  ].join('|')})$`,
  'i',
);

/** The values of the provider keys in an environment, whether or not the server uses them. */
export function providerKeys(env: Environment): string[] {
  return PROVIDER_KEYS.map((name) => unquote(env[name] ?? '')).filter(
    (key) => key.length >= 6 && strengthOf(key) !== 'stock',
  );
}

/** The names that `scrubbed` lacks only because they look secret, and that `GSA_PASS_ENV` could let in. */
export const withheldVariables = (env: Environment, scrubbed: Environment): string[] =>
  Object.keys(scrubEnvironment(env, Object.keys(env))).filter((name) => !(name in scrubbed) && !PARENTS.test(name));

/** The environment for a child or a verification. `passEnv` lets names back in, but never a provider key. */
export function scrubEnvironment(env: Environment, passEnv: string[]): Record<string, string> {
  const entries = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const keys = providerKeys(env);
  const passed = new Set(passEnv.map((name) => name.toUpperCase()));
  // A secret may have been copied into a variable with an innocent name.
  const secrets = entries
    .flatMap(([name, value]) => secretsOf(name, value))
    .filter(({ value, anywhere }) => anywhere && value.length >= 16);

  const isKept = ([name, value]: [string, string]) => {
    if (PROVIDER_KEYS.includes(name.toUpperCase()) || keys.some((key) => value.includes(key))) return false;
    if (passed.has(name.toUpperCase())) return true;
    if (PARENTS.test(name) || isSecretName(name) || value.startsWith('() {')) return false;
    return secretsWithin(value).length === 0 && !secrets.some((secret) => value.includes(secret.value));
  };
  return Object.fromEntries(entries.filter(isKept));
}
