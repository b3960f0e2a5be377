// What a sandboxed command needs to find the proxy.
const DIRECT = ['localhost', '127.0.0.1', '::1', '0.0.0.0'];

/** Fewer tools call home, so fewer questions are asked for nothing. */
const QUIET = {
  DO_NOT_TRACK: '1',
  CHECKPOINT_DISABLE: '1',
  DOTNET_CLI_TELEMETRY_OPTOUT: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  NUXT_TELEMETRY_DISABLED: '1',
  ASTRO_TELEMETRY_DISABLED: '1',
  STORYBOOK_DISABLE_TELEMETRY: '1',
  YARN_ENABLE_TELEMETRY: '0',
  npm_config_update_notifier: 'false',
};

/** `env` with the proxy on this loopback port in place of the user's own, whose address may hold a password. */
export function withProxy(env: Record<string, string>, port: number): Record<string, string> {
  const url = `http://127.0.0.1:${port}`;
  const java = [
    ...['http', 'https'].flatMap((scheme) => [`-D${scheme}.proxyHost=127.0.0.1`, `-D${scheme}.proxyPort=${port}`]),
    // Maven's resolver ignores those unless told, under one name in version 1 and another in version 2.
    '-Daether.connector.http.useSystemProperties=true',
    '-Daether.transport.apache.useSystemProperties=true',
  ];
  const inherited = Object.entries(env)
    .filter(([name]) => !/^(?:\w+_)?(?:https?|all|ftp|no|config|pip)_?proxy$/i.test(name))
    .map(([name, value]) => [name, value.replace(/-Dhttps?\.(?:proxy|nonProxy)\w+=\S*/g, '')]);
  const kept: Record<string, string> = Object.fromEntries(inherited);
  return {
    ...QUIET,
    ...kept,
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    http_proxy: url,
    https_proxy: url,
    NO_PROXY: DIRECT.join(),
    no_proxy: DIRECT.join(),
    // Yarn 2 and later read only their own.
    YARN_HTTP_PROXY: url,
    YARN_HTTPS_PROXY: url,
    NODE_USE_ENV_PROXY: '1',
    JAVA_TOOL_OPTIONS: [kept.JAVA_TOOL_OPTIONS, ...java].filter(Boolean).join(' '),
  };
}

/** The substitution ends when the forwarder closes its output. The project's options for Node are not meant for it. */
const START_FORWARDER = `
said=$(unset "\${!NODE_@}"; "\${@:2:$1}" </dev/null 2>/dev/null &)
[ "$said" = ready ] || { echo "The sandbox's network did not start: $2 could not run in it." >&2; exit 126; }
exec "\${@:$1+2}"`;

/** What goes before a command, in its sandbox, so that it starts once these hosts are on its loopback. */
export function forwarderPrefix(bash: string, script: string, hosts: string[]): string[] {
  const forwarder = [process.execPath, script, ...hosts];
  return [bash, '--noprofile', '--norc', '-c', START_FORWARDER, 'gsa', String(forwarder.length), ...forwarder];
}

/** Whether a shell command plainly makes no connection, and so need not wait for a forwarder. */
export const staysOffline = (command: string): boolean =>
  !/[$`(<>]/.test(command) &&
  command
    .split(/[;&|\n]/)
    .every((part) => /^\s*(?:! +)?(?:(?:true|false|:|exit|test|\[|echo|grep|cat|ls|cmp|diff)(?:\s|$)|$)/.test(part));
