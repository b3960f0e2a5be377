import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { debug } from '../common/debug.ts';
import { namesIn } from '../common/files.ts';
import { words } from '../common/protected-paths.ts';
import type { Confinement } from './sandbox.ts';
import { supportFolder } from './stand-ins.ts';

interface ToolFolder {
  /** The variable that moves it, and its usual place in the home folder. */
  variable: string;
  place: string;
  /** Its parts that hold downloads and build results. They are shared with the user, and writable. */
  caches: string[];
  /**
   * Its parts that hold programs or settings, for a tool that also writes elsewhere in the folder. Such a tool gets a
   * private folder with links to the shared parts. Without this, the tool uses the user's folder if there is one.
   */
  linked?: string[];
}

const TOOL_FOLDERS: ToolFolder[] = [
  { variable: 'npm_config_cache', place: '.npm', caches: ['_cacache'], linked: [] },
  {
    variable: 'XDG_CACHE_HOME',
    place: '.cache',
    caches: words('pip uv yarn pnpm go-build node-gyp deno composer ccache sccache zig coursier'),
    linked: words('ms-playwright puppeteer Cypress huggingface torch prisma pypoetry/virtualenvs node/corepack/v1/*/*'),
  },
  {
    variable: 'GRADLE_USER_HOME',
    place: '.gradle',
    caches: ['caches/modules-2'],
    linked: words('gradle.properties init.gradle init.gradle.kts init.d jdks/* wrapper/dists/*/*/*'),
  },
  // Cargo and Go rebuild everything when the path of a dependency changes, so their folders stay where they are.
  { variable: 'CARGO_HOME', place: '.cargo', caches: ['registry', 'git'] },
  { variable: 'GOPATH', place: 'go', caches: ['pkg'] },
  { variable: 'GOMODCACHE', place: 'go/pkg/mod', caches: [''] },
  { variable: 'NUGET_PACKAGES', place: '.nuget/packages', caches: [''] },
  { variable: 'BUN_INSTALL_CACHE_DIR', place: '.bun/install/cache', caches: [''] },
  { variable: 'YARN_GLOBAL_FOLDER', place: '.yarn/berry', caches: [''] },
  { variable: 'PUB_CACHE', place: '.pub-cache', caches: words('hosted hosted-hashes git _temp active_roots') },
];

/** Caches that are writable where they exist, relative to the home folder. */
const OTHER_CACHES = [
  ...words('.m2/repository .ivy2/cache .local/share/pnpm/store .bundle/cache .composer/cache .hex/packages'),
  ...words('pip Yarn pnpm go-build node-gyp deno composer ccache Coursier').map((name) => `Library/Caches/${name}`),
  'Library/pnpm/store',
];

const PRIVATE = '.tool-caches';

/** The existing paths below a folder that match, where `*` is any name but that of a lock file. */
function expand(folder: string, pattern: string): string[] {
  const matching = (part: string, name: string) =>
    name === '*' ? namesIn(path.join(folder, part)).filter((each) => !/\.(?:lck|lock)$/.test(each)) : [name];
  return pattern
    .split('/')
    .reduce(
      (parts, name) =>
        parts
          .flatMap((part) => matching(part, name).map((each) => path.join(part, each)))
          .filter((part) => existsSync(path.join(folder, part))),
      [''],
    );
}

/** Builds the private folders out of a confined command's reach, since it could plant links in `temp`. */
function makePrivateFolders({ temp, sessionRoot }: Confinement, tools: (ToolFolder & { real: string })[]): void {
  const staging = mkdtempSync(path.join(supportFolder(sessionRoot), 'new-'));
  try {
    for (const { place, real, caches, linked } of tools) {
      for (const part of linked ? [...caches, ...linked].flatMap((pattern) => expand(real, pattern)) : []) {
        mkdirSync(path.dirname(path.join(staging, place, part)), { recursive: true });
        symlinkSync(path.join(real, part), path.join(staging, place, part));
      }
    }
    renameSync(staging, path.join(temp, PRIVATE));
  } catch (error) {
    // Something has taken the name. The tools fill their folders by themselves.
    debug('making private caches', error);
    rmSync(staging, { recursive: true, force: true });
  }
}

function ensureFolder(folder: string): void {
  try {
    if (!existsSync(folder)) mkdirSync(folder);
  } catch {
    // The tool's folder is not this user's, so the tool could not write there unconfined either.
  }
}

/** Gives each package manager somewhere to write. `tempAsSeen` is the private temporary folder from the inside. */
export function openCaches(confinement: Confinement, tempAsSeen: string) {
  const { env, home, temp, workspace } = confinement;
  const tools = TOOL_FOLDERS.map((tool) => {
    const [given = ''] = (env[tool.variable] ?? env[tool.variable.toUpperCase()] ?? '').split(path.delimiter);
    return { ...tool, real: path.isAbsolute(given) ? path.resolve(given) : path.join(home, tool.place) };
  });
  if (!existsSync(path.join(temp, PRIVATE))) makePrivateFolders(confinement, tools);

  const privately = (place: string) => path.join(tempAsSeen, PRIVATE, place);
  const writable = OTHER_CACHES.map((name) => path.join(home, name));
  const variables: Record<string, string> = {};
  for (const { variable, place, real, caches, linked } of tools) {
    const exists = existsSync(real);
    const folders = exists ? caches.map((part) => path.join(real, part)) : [];
    writable.push(...folders);
    if (!linked) folders.forEach(ensureFolder);
    // Go finds its modules below GOPATH unless it is told otherwise.
    if (variable === 'GOMODCACHE' && !env.GOMODCACHE) continue;
    if (linked || !exists) variables[variable] = privately(place);
    if (linked && env[variable.toUpperCase()]) variables[variable.toUpperCase()] = privately(place);
  }

  if (!existsSync(path.join(home, '.m2/repository'))) {
    variables.MAVEN_OPTS = `-Dmaven.repo.local=${privately('.m2')} ${env.MAVEN_OPTS ?? ''}`.trim();
  }
  // The workspace is a mount of its own, so pnpm would otherwise start a second store inside it.
  if (existsSync(path.join(workspace, 'pnpm-lock.yaml'))) {
    const shared = writable.find((folder) => folder.endsWith('pnpm/store') && existsSync(folder));
    const store = env.npm_config_store_dir ?? shared ?? privately('pnpm');
    Object.assign(variables, { npm_config_store_dir: store, pnpm_config_store_dir: store });
  }
  return { writable, readable: tools.map(({ real }) => real), variables };
}
