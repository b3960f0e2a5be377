/** Finds the installed programs that a hidden folder would take away. */

import { lstatSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import { attempt, entriesOf, statOf } from '../common/files.ts';
import { foldersAbove, isInside, realPath } from '../common/paths.ts';
import { pathFolders } from '../common/programs.ts';
import { untilChanged } from '../common/until-changed.ts';
import { words } from '../common/words.ts';
import { expand, holdsAny, matchesIn } from './listings.ts';
import { isPersonal, projectsIn } from './personal.ts';

/** Variables that name toolchains, libraries, or the settings and certificates that they need. */
const TOOL_VARIABLES = words(`
  JAVA_HOME GOROOT GOENV RUSTUP_HOME PYENV_ROOT RBENV_ROOT NVM_DIR FNM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR SDKMAN_DIR
  MISE_DATA_DIR MISE_CONFIG_DIR PNPM_HOME BUN_INSTALL DOTNET_ROOT ANDROID_HOME ANDROID_SDK_ROOT MAVEN_HOME M2_HOME
  GRADLE_HOME GEM_HOME GEM_PATH VIRTUAL_ENV WORKON_HOME CONDA_PREFIX MAMBA_ROOT_PREFIX POETRY_VIRTUALENVS_PATH
  UV_PROJECT_ENVIRONMENT UV_PYTHON_INSTALL_DIR PLAYWRIGHT_BROWSERS_PATH CYPRESS_CACHE_FOLDER
  PYTHONPATH NODE_PATH CLASSPATH PERL5LIB LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
  NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO
  PIP_CERT PIP_CONFIG_FILE PIP_FIND_LINKS PIP_CONSTRAINT UV_CONFIG_FILE UV_FIND_LINKS CONDARC
`);

/** Where a shim, a launcher or a build tool finds programs that are not on `PATH` themselves. */
const IN_HOME = words(`
  .rustup .pyenv .rbenv .nvm .volta .asdf .sdkman/candidates .jdks .local/lib .local/pipx .m2/wrapper .ghcup .opam
  .conda/envs .conda/environments.txt miniconda3 anaconda3 miniforge3 mambaforge micromamba .virtualenvs .venvs
  .gem/ruby .nix-profile .local/state/mise Library/Java Library/Python Library/Android/sdk Android/Sdk
  Library/Caches/ms-playwright Library/Caches/Cypress Library/Caches/pypoetry/virtualenvs
`);
const IN_DATA_HOME = words('mise fnm uv/python uv/tools pipx pypoetry/venv virtualenvs hatch/env pdm/venvs gem/ruby');

/** The folder in a home that one program keeps to itself, such as `.nvm` or `.local/share/mise`. */
const OWN_FOLDER =
  /^(?:\.local\/(?:share|state|opt)\/|\.config\/|\.cache\/|Library\/Application Support\/|(?=\.))[^/]+/;
const PROGRAM_FOLDER = /\/(?:\.?bin|sbin|shims|condabin|libexec)$/;
const INSTALLATION_SIGNS = words('lib lib64 libexec include conda-meta pyvenv.cfg');
/** Their links lead to the system's own folders, and there are thousands. */
const SYSTEM_PROGRAMS = /^(?:\/usr)?\/s?bin$/;

/** A link's target, and that target's, up to the real file. A hidden folder may hold any of them. */
export function hopsFrom(link: string, limit = 8): string[] {
  const isLink = limit > 0 && attempt(() => lstatSync(link, { throwIfNoEntry: false }))?.isSymbolicLink();
  const next = isLink && attempt(() => path.resolve(realPath(path.dirname(link)), readlinkSync(link)));
  return next ? [next, ...hopsFrom(next, limit - 1)] : [];
}

const linkedPrograms = untilChanged((folder) =>
  entriesOf(folder)
    .filter((entry) => entry.isSymbolicLink())
    .flatMap((entry) => hopsFrom(path.join(folder, entry.name)))
    .filter((target) => path.dirname(target) !== folder && statOf(target)?.isFile()),
);

/** The folder that the programs in this one were installed with. */
function installationOf(folder: string, homes: string[], project: string): string {
  const isOwn = (each: string) => !isPersonal(each, homes) && !isInside(each, project);
  const home = homes.find((each) => isInside(each, folder));
  const own = home && OWN_FOLDER.exec(folder.slice(home.length + 1))?.[0];
  if (own && !own.includes('dotfiles') && isOwn(`${home}/${own}`)) return `${home}/${own}`;

  const packages = /^.*?\/node_modules(?=\/)/.exec(folder)?.[0];
  if (packages) return packages;
  const conda = /^(.+)\/envs\/[^/]+\/bin$/.exec(folder)?.[1];
  if (conda && holdsAny(conda, ['conda-meta']) && isOwn(conda)) return conda;

  const prefix = path.dirname(folder);
  if (!PROGRAM_FOLDER.test(folder) || !isOwn(prefix)) return folder;
  // `~/code/bin` is no reason to open `~/code`.
  const mayGather = path.dirname(prefix) === home || path.dirname(prefix) === '/' || projectsIn(prefix).length > 0;
  return !mayGather || folder.endsWith('/shims') || holdsAny(prefix, INSTALLATION_SIGNS) ? prefix : folder;
}

/** The folders that hold the Python from which a virtual environment was made. An agent may have written its files. */
function basePythons(environment: string): string[] {
  const named = matchesIn(`${environment}/pyvenv.cfg`, /^home\s*=\s*(\/.*?)\s*$/gm);
  if (named.length === 0) return [];
  return [...named, ...hopsFrom(`${environment}/bin/python`).map(path.dirname)]
    .map((folder) => path.resolve(folder))
    .filter((folder) => holdsAny(folder, ['python3', 'python']) && holdsAny(path.dirname(folder), ['lib']));
}

/** The project's virtual environments: in it, beside it, in the home folder, or activated. */
export function pythonEnvironments(folders: string[], env: Record<string, string>): string[] {
  return [...folders.flatMap(namedLikeEnvironments), ...pathFolders(env.VIRTUAL_ENV)].filter((folder) =>
    holdsAny(folder, ['pyvenv.cfg']),
  );
}

const namedLikeEnvironments = untilChanged((folder) =>
  entriesOf(folder).flatMap(({ name }) => (/env/i.test(name) ? [path.join(folder, name)] : [])),
);

export const sitePackages = (environment: string): string[] =>
  expand(environment, 'lib/*/site-packages').map((part) => path.join(environment, part));

interface Search {
  env: Record<string, string>;
  homes: string[];
  project: string;
  environments: string[];
  /** Whether an agent could have written this path, whose links are then not followed. */
  isOpen(target: string): boolean;
}

export function toolchains({ env, homes, project, environments, isOpen }: Search): string[] {
  const onPath = pathFolders(env.PATH)
    .map((folder) => path.resolve(folder))
    .filter((folder) => !isOpen(folder) && !SYSTEM_PROGRAMS.test(folder));
  const programs = [process.execPath, ...onPath.flatMap(linkedPrograms)];
  const installed = (folders: string[]) =>
    [...new Set(folders.flatMap((folder) => [folder, realPath(folder)]))].map((folder) =>
      installationOf(folder, homes, project),
    );
  const folders = [...new Set([...onPath, ...programs.map((program) => path.dirname(program))])];
  // A tool from pipx or uv is a virtual environment of its own.
  const pythons = [...environments, ...folders.map((folder) => path.dirname(folder))].flatMap(basePythons);
  const linksOnTheWay = onPath.flatMap((folder) =>
    realPath(folder) === folder ? [] : [folder, ...foldersAbove(folder)].flatMap((each) => hopsFrom(each)),
  );

  return [
    ...installed([...folders, ...pythons]),
    ...onPath,
    ...linksOnTheWay.filter((hop) => PROGRAM_FOLDER.test(hop) || holdsAny(hop, INSTALLATION_SIGNS)),
    ...programs,
    ...environments.filter((folder) => !isOpen(folder)),
    ...TOOL_VARIABLES.flatMap((name) => pathFolders(env[name])).map((target) => path.resolve(target)),
    ...homes.flatMap((home) => [
      ...IN_HOME.map((name) => `${home}/${name}`),
      ...IN_DATA_HOME.map((name) => path.join(pathFolders(env.XDG_DATA_HOME)[0] ?? `${home}/.local/share`, name)),
    ]),
  ];
}
