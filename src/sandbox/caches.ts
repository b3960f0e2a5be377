/** Lets package managers read the user's caches, and gives them somewhere else to write. */

import { copyFileSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { debug } from '../common/debug.ts';
import { statOf, textOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';
import { words } from '../common/words.ts';
import { expand, holdsAny, matchesIn } from './listings.ts';
import { isPersonal } from './personal.ts';
import type { Mounting } from './policy.ts';
import { request } from './rules.ts';
import type { Confinement } from './sandbox.ts';
import { agentFolder, supportFolder } from './stand-ins.ts';

type Variables = Record<string, string>;

/** A tool's folder. With overlays it uses the user's caches. Without, it gets a private folder that borrows from them. */
interface ToolFolder {
  /** The variable that moves it, and its usual place in the home folder. Without a place, it counts only if moved. */
  variable: string;
  place?: string;
  /** Its parts that hold downloads and build results. By default, all of it. */
  caches?: string[];
  /** Its parts that hold programs or settings. A private folder has links to them. */
  linked?: string[];
  /** Whether it gets a private folder even with overlays, since it writes outside its caches too. */
  isAlwaysPrivate?: boolean;
  /** Without overlays: the cached files to link to, those to copy, and variables that name a read-only cache. */
  borrowed?(real: string, project: string): string[];
  copied?: string[];
  readOnlyCache?(real: string, env: Variables): Variables;
}

/** npm keeps a package under its hash, which the lockfile gives. */
const lockedByNpm = (real: string, project: string) =>
  ['package-lock.json', 'npm-shrinkwrap.json']
    .flatMap((name) => matchesIn(path.join(project, name), /"sha512-([\w+/=]+)"/g))
    .map((hash) =>
      Buffer.from(hash, 'base64')
        .toString('hex')
        .replace(/^(..)(..)/, '_cacache/content-v2/sha512/$1/$2/'),
    )
    .filter((part) => statOf(path.join(real, part))?.isFile());

const CRATES = words(`
  registry/cache/*/* registry/index/*/config.json registry/index/*/.cache/1/* registry/index/*/.cache/2/*
  registry/index/*/.cache/*/*/*
`);

const TOOL_FOLDERS: ToolFolder[] = [
  { variable: 'npm_config_cache', place: '.npm', caches: ['_cacache'], isAlwaysPrivate: true, borrowed: lockedByNpm },
  {
    variable: 'XDG_CACHE_HOME',
    place: '.cache',
    caches: words(`
      pip uv yarn pnpm go-build node-gyp deno composer ccache sccache zig coursier pre-commit prek mise
      pypoetry/cache pypoetry/artifacts
    `),
    linked: words(
      'ms-playwright puppeteer Cypress huggingface/hub torch prisma pypoetry/virtualenvs node/corepack/v1/*/*',
    ),
    isAlwaysPrivate: true,
    // Its database names each installed hook by its absolute path.
    copied: ['pre-commit/db.db'],
  },
  {
    variable: 'GRADLE_USER_HOME',
    place: '.gradle',
    caches: ['caches/modules-2'],
    linked: words('gradle.properties init.gradle init.gradle.kts init.d jdks/* wrapper/dists/*/*/*'),
    isAlwaysPrivate: true,
    readOnlyCache: (real) => ({ GRADLE_RO_DEP_CACHE: `${real}/caches` }),
  },
  {
    variable: 'CARGO_HOME',
    place: '.cargo',
    caches: ['registry', 'git'],
    linked: words('bin config.toml config'),
    borrowed: (real, project) =>
      holdsAny(project, ['Cargo.toml']) || expand(project, '*/Cargo.toml').length > 0
        ? CRATES.flatMap((pattern) => expand(real, pattern))
        : [],
  },
  {
    variable: 'GOPATH',
    place: 'go',
    caches: ['pkg'],
    readOnlyCache: (real, env) => goProxy(`${real}/pkg/mod`, env),
  },
  { variable: 'GOMODCACHE', readOnlyCache: goProxy },
  {
    variable: 'NUGET_PACKAGES',
    place: '.nuget/packages',
    readOnlyCache: (real) => ({ NUGET_FALLBACK_PACKAGES: real }),
  },
  { variable: 'BUN_INSTALL_CACHE_DIR', place: '.bun/install/cache' },
  {
    variable: 'YARN_GLOBAL_FOLDER',
    place: '.yarn/berry',
    borrowed: (real, project) => (holdsAny(project, ['yarn.lock']) ? expand(real, 'cache/*') : []),
  },
  { variable: 'PUB_CACHE', place: '.pub-cache', caches: words('hosted hosted-hashes git _temp active_roots') },
  { variable: 'PRE_COMMIT_HOME', copied: ['db.db'] },
  ...words('YARN_CACHE_FOLDER SCCACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR').map((variable) => ({ variable })),
  // On macOS these do not go by XDG_CACHE_HOME.
  ...Object.entries({ PIP_CACHE_DIR: 'pip', GOCACHE: 'go-build', DENO_DIR: 'deno', CCACHE_DIR: 'ccache' }).map(
    ([variable, name]) => ({ variable, place: process.platform === 'darwin' ? `Library/Caches/${name}` : undefined }),
  ),
];

/** Caches that no variable moves, relative to the home folder. */
const MAVEN = '.m2/repository';
const FIXED_CACHES = [MAVEN, ...words('.ivy2/cache .bundle/cache .composer/cache .hex/packages')];
const PNPM_STORES = ['.local/share/pnpm/store', 'Library/pnpm/store'];

const PRIVATE = '.tool-caches';

/** A module cache has the layout of a proxy, so it can be asked first. */
function goProxy(modules: string, env: Variables): Variables {
  const settings = ['.config/go/env', 'Library/Application Support/go/env'].map((name) => `${env.HOME}/${name}`);
  const [saved] = [env.GOENV ?? '', ...settings].flatMap((file) => matchesIn(file, /^GOPROXY=(.+)$/gm));
  const next = env.GOPROXY || saved || 'https://proxy.golang.org,direct';
  return { GOPROXY: `${pathToFileURL(`${modules}/cache/download`)},${next}` };
}

type Tool = ToolFolder & { real: string; name: string; folders: string[] };

/** Builds the private folders out of a confined command's reach, since it could plant links in `temp`. */
function makePrivateFolders({ temp, sessionRoot, workspace }: Confinement, tools: Tool[], overlaid: string[]): void {
  const staging = mkdtempSync(path.join(supportFolder(sessionRoot), 'new-'));
  try {
    for (const { name, real, folders, linked = [], borrowed, copied = [] } of tools) {
      const put = (parts: string[], make: (from: string, to: string) => void) => {
        for (const part of new Set(parts)) {
          mkdirSync(path.dirname(path.join(staging, name, part)), { recursive: true });
          make(path.join(real, part), path.join(staging, name, part));
        }
      };
      const existing = (patterns: string[]) => patterns.flatMap((pattern) => expand(real, pattern));
      const shared = folders.filter((folder) => overlaid.includes(realPath(folder)));
      put([...existing(linked), ...shared.map((folder) => path.relative(real, folder))], symlinkSync);
      if (shared.length > 0) continue;
      put(borrowed?.(real, workspace) ?? [], symlinkSync);
      put(existing(copied), copyFileSync);
    }
    renameSync(staging, path.join(temp, PRIVATE));
  } catch (error) {
    // Something has taken the name. The tools fill their folders by themselves.
    debug('making private caches', error);
    rmSync(staging, { recursive: true, force: true });
  }
}

function toolsOf({ env, home }: Confinement): Tool[] {
  return TOOL_FOLDERS.flatMap((tool) => {
    const [given = ''] = (env[tool.variable] ?? env[tool.variable.toUpperCase()] ?? '').split(path.delimiter);
    const real = path.isAbsolute(given) ? path.resolve(given) : tool.place && path.join(home, tool.place);
    if (!real) return [];
    const folders = (tool.caches ?? ['']).map((part) => path.join(real, part));
    return [{ ...tool, real, folders, name: tool.place ?? tool.variable }];
  });
}

/** pnpm adds nothing to packages that were installed from another store. An agent may have written the note of it. */
function pnpmStore({ workspace, home, env }: Confinement, root: string): string | undefined {
  const noted = [workspace, root]
    .flatMap((folder) => matchesIn(`${folder}/node_modules/.modules.yaml`, /storeDir"?: "?(\/.+\/v\d+)"?,?$/gm))
    .filter((store) => holdsAny(store, ['files/00', 'files/ff']))
    .map((store) => path.resolve(store, '..'))
    .filter((store) => /store$/i.test(realPath(store)));
  const usual = PNPM_STORES.map((name) => path.join(home, name));
  return [...noted, env.npm_config_store_dir ?? '', ...usual].find((store) => path.isAbsolute(store) && statOf(store));
}

/** `tempAsSeen` is the private temporary folder from the inside. */
export function openCaches(confinement: Confinement, root: string, tempAsSeen: string, mounting?: Mounting) {
  const { env, home, temp, workspace, sessionRoot, copy, writable } = confinement;
  // A cache in the project is part of it, and one that the user has opened is shared.
  const isOwn = (folder: string) => [root, copy?.tree ?? root, ...writable].some((own) => isInside(own, folder));
  const isCache = (folder: string) =>
    statOf(folder)?.isDirectory() &&
    !isOwn(folder) &&
    !isPersonal(realPath(folder), [home]) &&
    ![root, sessionRoot].some((each) => isInside(realPath(folder), each));
  const tools = toolsOf(confinement).filter(({ real }) => !isOwn(real));
  const usesPnpm = [workspace, root].some((folder) => existsSync(path.join(folder, 'pnpm-lock.yaml')));
  const store = usesPnpm ? pnpmStore(confinement, root) : undefined;
  const moved = /<localRepository>\s*(\/[^<]+?)\s*</.exec(
    textOf(`${home}/.m2/settings.xml`).replace(/<!--[\s\S]*?-->/g, ''),
  );
  const maven = moved?.[1] ?? path.join(home, MAVEN);
  const caches = [
    ...tools.flatMap((tool) => tool.folders),
    ...[...FIXED_CACHES.map((name) => path.join(home, name)), maven, store ?? ''],
  ].filter(isCache);

  // Through an overlay, another user's files cannot be written.
  const owned = [...new Set(caches.map(realPath))].filter((folder) => statOf(folder)?.uid === process.getuid?.());
  const outermost = owned.filter((folder) => !owned.some((other) => other !== folder && isInside(other, folder)));
  const overlaid = outermost.length > 0 && mounting?.canOverlay(outermost) ? outermost : [];
  const isShared = (folder: string) => isOwn(folder) || overlaid.some((each) => isInside(each, realPath(folder)));

  const privately = (name: string) => path.join(tempAsSeen, PRIVATE, name);
  const variables: Variables = {};
  // Cargo and Go rebuild everything when the path of a dependency changes, so a folder stays where it is if it can.
  const moving = tools.filter(({ isAlwaysPrivate, folders: [first = ''] }) => isAlwaysPrivate || !isShared(first));
  if (!existsSync(path.join(temp, PRIVATE))) makePrivateFolders(confinement, moving, overlaid);
  for (const { variable, name, real, folders, readOnlyCache } of moving) {
    variables[variable] = privately(name);
    if (env[variable.toUpperCase()]) variables[variable.toUpperCase()] = privately(name);
    if (folders.some((folder) => isCache(folder) && !isShared(folder)))
      Object.assign(variables, readOnlyCache?.(real, env));
  }
  if (!isShared(maven)) {
    const tail = isCache(maven) && !/\s/.test(maven) ? ` -Dmaven.repo.local.tail=${maven}` : '';
    variables.MAVEN_OPTS = `-Dmaven.repo.local=${privately('.m2')}${tail} ${env.MAVEN_OPTS ?? ''}`.trim();
  }
  // The workspace is a mount of its own, so pnpm would otherwise start a second store inside it.
  const emptyStore =
    store && mounting && isCache(store) && !isShared(store) ? request('write', [store]).slice(0, 1) : [];
  if (usesPnpm) {
    const folder = store && (isShared(store) || emptyStore.length > 0) ? store : privately('pnpm');
    Object.assign(variables, { npm_config_store_dir: folder, pnpm_config_store_dir: folder });
  }

  // Cargo's folder is rebuilt around its login, which leaves room for a cache that the user does not have yet.
  const cargo = tools.filter(({ variable, real }) => variable === 'CARGO_HOME' && statOf(real));
  const absent = cargo.flatMap((tool) => (moving.includes(tool) ? [] : tool.folders.filter((each) => !statOf(each))));
  const linked = tools.flatMap(({ real, linked = [] }) =>
    linked.map((part) => path.join(real, part.replace(/\/\*.*/, ''))),
  );
  return {
    variables,
    overlaid: [...overlaid, ...absent.map(realPath)],
    requests: emptyStore.map((rule) => ({ ...rule, source: agentFolder(temp, 'pnpm') })),
    readable: [...caches, ...linked],
    guarded: cargo.map(({ real }) => real),
  };
}
