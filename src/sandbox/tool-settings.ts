/** Finds the settings that tools read from the home folder and from the folders above a project. */

import path from 'node:path';
import { entriesOf, statOf } from '../common/files.ts';
import { foldersAbove, typedPath } from '../common/paths.ts';
import { pathFolders } from '../common/programs.ts';
import { untilChanged } from '../common/until-changed.ts';
import { words } from '../common/words.ts';
import type { Repository } from '../git/repository.ts';
import { matchesIn } from './listings.ts';

const LOOSE_FILE =
  /^(?:\.(?:git(?:config|ignore|attributes|message)(?!.*\.lock$).*|tool-versions|[a-z]+-version|nvmrc|editorconfig|condarc|mambarc|gemrc|bazelrc|mavenrc|asdfrc|pydistutils\.cfg|prettierrc.*|eslintrc.*|clang-format|Rprofile)|\.?(?:mise|rustfmt|clippy|ruff)\.toml|rust-toolchain(?:\.toml)?)$/;

const IN_HOME = [
  ...words('.pip/pip.conf .m2/toolchains.xml .swiftpm/configuration'),
  ...['pip', 'go/env', 'pypoetry/config.toml'].map((name) => `Library/Application Support/${name}`),
];
const IN_CONFIG_HOME = words(`
  git/config git/ignore git/attributes pip uv go/env mise pypoetry/config.toml pdm/config.toml pnpm/config.yaml
  conda ruff rustfmt black flake8 pycodestyle mypy ccache husky
`);

const GIT_INCLUDE = /^\s*(?:\[[^\]\n]*\]\s*)?path\s*=\s*"?(.+?)"?\s*(?:\s[#;].*)?$/gim;
const GIT_FILE =
  /^\s*(?:\[[^\]\n]*\]\s*)?(?:excludesFile|attributesFile|hooksPath|template|templateDir|sslCAInfo)\s*=\s*"?([~/].+?)"?\s*(?:\s[#;].*)?$/gim;
const CERTIFICATE = /^\s*(?:cafile|cert|cainfo|ssl_verify|httpsCaFilePath)\s*[=:]\s*"?([~/].+?)"?\s*$/gim;

const looseFilesIn = untilChanged((folder) =>
  entriesOf(folder)
    .filter((entry) => !entry.isDirectory() && LOOSE_FILE.test(entry.name))
    .map((entry) => path.join(folder, entry.name)),
);

/** These configuration files, those that they include, and the files that any of them names. */
function gitSettings(configs: string[], home: string): string[] {
  const files = new Set(configs);
  const named = (file: string, pattern: RegExp) =>
    matchesIn(file, pattern).map((value) => typedPath(value, home, path.dirname(file)));
  for (const file of files) {
    for (const included of named(file, GIT_INCLUDE)) if (statOf(included)?.isFile()) files.add(included);
  }
  return [...files].flatMap((file) => [file, ...named(file, GIT_FILE)]);
}

/** The Cargo settings that apply in a folder, nearest first, whether or not they exist. */
export function cargoSettings(folder: string, home: string, env: Record<string, string>): string[] {
  const cargoHome = pathFolders(env.CARGO_HOME)[0] ?? `${home}/.cargo`;
  return [...[folder, ...foldersAbove(folder)].map((each) => path.join(each, '.cargo')), cargoHome].flatMap((each) => [
    path.join(each, 'config.toml'),
    path.join(each, 'config'),
  ]);
}

export function toolSettings(project: string, home: string, env: Record<string, string>, repository?: Repository) {
  const configHome = path.resolve(pathFolders(env.XDG_CONFIG_HOME)[0] ?? `${home}/.config`);
  const files = [
    ...[home, ...foldersAbove(project)].flatMap(looseFilesIn),
    ...IN_HOME.map((name) => `${home}/${name}`),
    ...IN_CONFIG_HOME.map((name) => `${configHome}/${name}`),
    ...cargoSettings(project, home, env),
  ];
  const gitConfigs = [`${home}/.gitconfig`, `${configHome}/git/config`, ...pathFolders(env.GIT_CONFIG_GLOBAL)];
  const own = repository ? gitSettings([`${repository.commonDir}/config`], home).slice(1) : [];
  const withCertificates = [
    ...words('.npmrc .yarnrc.yml .condarc .pip/pip.conf .cargo/config.toml').map((name) => `${home}/${name}`),
    `${configHome}/pip/pip.conf`,
  ];
  const certificates = withCertificates.flatMap((file) => matchesIn(file, CERTIFICATE));
  return [
    ...files,
    ...gitSettings(gitConfigs, home),
    ...own,
    ...certificates.map((value) => typedPath(value, home, home)),
  ];
}

/** The signing key is out of reach, so git would refuse every commit of a user who signs. */
export function withoutSigning(env: Record<string, string>): Record<string, string> {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const keys = ['commit.gpgSign', 'tag.gpgSign', 'tag.forceSignAnnotated'];
  return Object.fromEntries([
    ...keys.flatMap((key, index) => [
      [`GIT_CONFIG_KEY_${first + index}`, key],
      [`GIT_CONFIG_VALUE_${first + index}`, 'false'],
    ]),
    ['GIT_CONFIG_COUNT', String(first + keys.length)],
  ]);
}
