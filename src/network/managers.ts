/** Where each package manager keeps the addresses of its registries. In a pattern, group 1 holds URLs. */
import type { Environment } from '../common/programs.ts';

export interface Manager {
  /** It counts as installed when one of these is on PATH. */
  programs: string[];
  variables?: RegExp;
  /** The user's and the system's settings. `config` is the user's folder for settings. */
  settings(places: { env: Environment; home: string; config: string }): (string | undefined)[];
  /** A project's settings and lockfiles, by the end of their paths. */
  projectFiles?: RegExp;
  pattern: RegExp;
  /** Arguments that make the program print the registry in effect. */
  query?: string[];
  /** What the setting means when it is unset, with the host that this registry sends downloads to. */
  unset: string;
  /** Settings and variables that take the place of `unset`. */
  replacedBy?: RegExp;
}

const NPM_SETTING = /^[ \t]*"?(?:@[\w.-]+:)?registry"?[ \t]*[=: ](.*)/;
const either = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join('|'), 'gim');
const npmrc: Manager['settings'] = ({ env, home }) => [
  env.npm_config_userconfig ?? env.NPM_CONFIG_USERCONFIG ?? `${home}/.npmrc`,
  env.npm_config_globalconfig ?? env.NPM_CONFIG_GLOBALCONFIG,
];

export const MANAGERS: Manager[] = [
  {
    programs: ['npm'],
    variables: /^(?:npm_config_(?:@.+:)?registry|COREPACK_NPM_REGISTRY)$/i,
    settings: npmrc,
    projectFiles: /\/(?:\.npmrc|package-lock\.json|npm-shrinkwrap\.json)$/,
    pattern: either(NPM_SETTING, /"resolved": *"(http[^"]*)/),
    query: ['config', 'get', 'registry'],
    unset: 'https://registry.npmjs.org',
  },
  {
    programs: ['pnpm'],
    variables: /^pnpm_config_registry$/i,
    settings: ({ home, config }) =>
      [config, `${home}/Library/Preferences`].flatMap((folder) => [`${folder}/pnpm/rc`, `${folder}/pnpm/config.yaml`]),
    projectFiles: /\/pnpm-(?:lock|workspace)\.yaml$/,
    pattern: either(NPM_SETTING, /\btarball: *([^\s,}]+)/, /^registries:((?:\r?\n[ \t]+.*)+)/),
    query: ['config', 'get', 'registry'],
    unset: 'https://registry.npmjs.org',
  },
  {
    programs: ['yarn', 'corepack'],
    variables: /^YARN_(?:NPM_REGISTRY_SERVER|REGISTRY)$/i,
    settings: ({ home }) => [`${home}/.yarnrc`, `${home}/.yarnrc.yml`],
    projectFiles: /\/(?:\.yarnrc|\.yarnrc\.yml|yarn\.lock)$/,
    pattern: either(NPM_SETTING, /^[ \t]*npmRegistryServer:(.*)/, /^ +resolved "?(http\S*)/),
    unset: 'https://registry.yarnpkg.com',
    replacedBy: /^(?:registry |npmRegistryServer:|YARN_)/im,
  },
  {
    programs: ['pip', 'pip3', 'python3'],
    variables: /^PIP_(?:(?:EXTRA_)?INDEX_URL|FIND_LINKS)$/,
    settings: ({ env, home, config }) => [
      env.PIP_CONFIG_FILE,
      ...['/etc', '/etc/xdg/pip', `${home}/.pip`, `${config}/pip`, `${home}/Library/Application Support/pip`].map(
        (folder) => `${folder}/pip.conf`,
      ),
    ],
    projectFiles: /\/(?:requirements[^/]*\.(?:txt|in)|requirements\/[^/]+\.txt)$/,
    pattern: either(/^[ \t]*(?:(?:--)?(?:(?:extra[-_])?index[-_]url|find[-_]links)|-[if])\b(.*(?:\r?\n[ \t]+http.*)*)/),
    unset: 'https://pypi.org https://files.pythonhosted.org',
    replacedBy: /^(?:index[-_]url|PIP_INDEX_URL)\b(?!.*\/\/pypi\.org)/m,
  },
  {
    programs: ['uv'],
    variables: /^UV_(?:(?:DEFAULT_)?INDEX|(?:EXTRA_)?INDEX_URL|FIND_LINKS)$/,
    settings: ({ env, config }) => [env.UV_CONFIG_FILE, `${config}/uv/uv.toml`, '/etc/uv/uv.toml'],
    projectFiles: /\/(?:uv\.toml|uv\.lock|pyproject\.toml|pylock\.toml|poetry\.lock)$/,
    pattern: either(
      /^[ \t]*(?:(?:extra-)?index-url|find-links) *= *(\[[^\]]*|.*)/,
      /^\[\[?(?:(?:tool\.uv\.)?index|tool\.poetry\.source|package\.source)\]\]?(?:\r?\n(?!\[).*)*?\r?\nurl *=(.*)/,
      /[{,] *(?:registry|url) = "(http[^"]*)"(?! *, *(?:name|email))/,
    ),
    unset: 'https://pypi.org https://files.pythonhosted.org',
    replacedBy: /^(?:index-url|default *= *true|UV_DEFAULT_INDEX|UV_INDEX_URL)\b(?!.*\/\/pypi\.org)/m,
  },
  {
    programs: ['cargo'],
    variables: /^CARGO_REGISTRIES_\w+_INDEX$/,
    // An index names its download host in its `config.json`, of which Cargo keeps a copy.
    settings: ({ env, home }) =>
      ['config.toml', 'config', 'registry/index/*/config.json'].map(
        (name) => `${env.CARGO_HOME ?? `${home}/.cargo`}/${name}`,
      ),
    projectFiles: /\/(?:\.cargo\/config(?:\.toml)?|Cargo\.lock)$/,
    // Lockfiles call crates.io by the address of its git index on GitHub, which Cargo does not fetch.
    pattern: either(
      /(?:^[ \t]*|[{,.] *)(?:index|registry) *= *(["'][^"']*)/,
      /^source = "(?:sparse|registry)\+(?!.*\/rust-lang\/crates\.io-index)(.*)/,
      /"dl": *"([^"]*)/,
    ),
    unset: 'https://index.crates.io https://static.crates.io',
    replacedBy: /^[ \t]*replace-with\b/m,
  },
  {
    programs: ['go'],
    variables: /^GO(?:PROXY|SUMDB)$/,
    settings: ({ env, home, config }) => [env.GOENV, `${config}/go/env`, `${home}/Library/Application Support/go/env`],
    pattern: either(/^GO(?:PROXY|SUMDB)=(.*)/),
    query: ['env', 'GOPROXY', 'GOSUMDB'],
    unset: 'https://proxy.golang.org https://sum.golang.org',
  },
  {
    programs: ['mvn', 'java'],
    variables: /^MVNW_REPOURL$/,
    settings: ({ env, home }) => [`${home}/.m2/settings.xml`, env.MAVEN_HOME && `${env.MAVEN_HOME}/conf/settings.xml`],
    projectFiles: /\/(?:pom\.xml|\.mvn\/settings\.xml|maven-wrapper\.properties)$/,
    pattern: either(
      /<(?:mirror|repository|pluginRepository)>(?:(?!<\/(?:mirror|repository|pluginRepository)>)[\s\S]){0,2000}?<url>([^<]*)/,
      /^(?:distribution|wrapper)Url *=(.*)/,
    ),
    unset: 'https://repo.maven.apache.org',
  },
  {
    programs: ['gradle', 'java'],
    settings: ({ env, home }) =>
      ['init.gradle', 'init.gradle.kts', 'init.d/*'].map(
        (name) => `${env.GRADLE_USER_HOME ?? `${home}/.gradle`}/${name}`,
      ),
    projectFiles: /\/(?:(?:build|settings)\.gradle(?:\.kts)?|gradle-wrapper\.properties)$/,
    pattern: either(
      /\bmaven\s*(?:\(|\{[^{}]{0,500}?url)[\s=(]*(?:url *= *)?(?:uri\()?(["'][^"']*)/,
      /^distributionUrl *=(.*)/,
    ),
    unset: 'https://plugins.gradle.org https://plugins-artifacts.gradle.org',
  },
];
