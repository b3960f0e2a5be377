import { words } from './words.ts';

/** What tools put in a project: installed packages, the results of a build, and caches that nobody misses. */
export type GeneratedKind = 'dependencies' | 'output' | 'cache';

/** Names that mean nothing else. They count even where no `.gitignore` lists them. */
const CERTAIN: Record<GeneratedKind, string[]> = {
  dependencies: words('node_modules bower_components jspm_packages .venv .tox .nox .terraform .pnpm-store'),
  output: words('.next .nuxt .svelte-kit'),
  cache: words(`__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .gradle .turbo .parcel-cache .DS_Store
    .hg .svn .jj`),
};

/** Names that people also give to their own work. They count only where git ignores them. */
const LIKELY: Record<GeneratedKind, string[]> = {
  dependencies: words('vendor venv deps Pods site-packages dist-packages .bundle .yarn .pnp.cjs .pnp.loader.mjs'),
  output: words('dist build target obj _build .build .output coverage htmlcov storybook-static'),
  cache: words('.cache .vite .vite-temp .vitest .eslintcache .coverage .nyc_output .dart_tool'),
};

const PATTERNS: [RegExp, GeneratedKind][] = [
  [/\.(?:py[co]|tsbuildinfo)$/, 'cache'],
  [/\.(?:o|a|so|dylib|class|egg-info)$|^cmake-build-/, 'output'],
];

/** A folder that holds one of these is generated, whatever its name. */
export const GENERATED_SIGNS: Record<string, GeneratedKind> = {
  'pyvenv.cfg': 'dependencies',
  'conda-meta': 'dependencies',
  'CACHEDIR.TAG': 'output',
};

export const ALWAYS_GENERATED = Object.values(CERTAIN).flat();

const KINDS = new Map(
  [CERTAIN, LIKELY]
    .flatMap((table) => Object.entries(table) as [GeneratedKind, string[]][])
    .flatMap(([kind, names]) => names.map((name) => [name, kind] as const)),
);

/** What a file or folder of this name holds, if a tool made it. */
export const generatedKind = (name: string): GeneratedKind | undefined =>
  KINDS.get(name) ?? PATTERNS.find(([pattern]) => pattern.test(name))?.[1];

/** Generated folders that may also hold what is the project's alone: its settings, logins, logs or copies of its `.env`. */
const MIXED = new Set(words('deps .bundle .yarn .terraform .tox .nox build .build _build .output obj'));

/** Like `generatedKind`, for a folder whose name alone says that nothing in it is private to the project. */
export const purelyGeneratedKind = (name: string): GeneratedKind | undefined =>
  MIXED.has(name) ? undefined : KINDS.get(name);
