/**
 * Finds the packages outside a project that its manifests name by path. An agent may have written a manifest, so a
 * path counts only if a package of that manifest's kind is there. That also lets the patterns err towards matching.
 */

import path from 'node:path';
import { entriesOf, statOf, textOf } from '../common/files.ts';
import { foldersAbove, isInside, realPath, typedPath } from '../common/paths.ts';
import { untilChanged } from '../common/until-changed.ts';
import { words } from '../common/words.ts';
import { holdsAny, matchesIn, searchFor } from './listings.ts';

interface Ecosystem {
  manifest: RegExp;
  /** The first group of each match is a path. */
  declarations: RegExp[];
  /** A folder is a package if it holds one of these. */
  signs: string[];
  /** Whether a file is a package, or a part of the build. */
  isPart?(file: string): boolean;
}

const PATH_KEY = /\b(?:path|workspace)["']?\s*=\s*["']([^"'\n]+)["']/g;
const QUOTED_PATH = /["'](\.\.(?:\/[^"'\n]*)?|\/[^"'\n]+)["']/g;
const isArchive = (file: string) => /-v?\d+\.\d[^/]*\.(?:tgz|whl|tar\.gz)$/.test(file);

const NODE: Ecosystem = {
  manifest: /^(?:package\.json|pnpm-workspace\.yaml)$/,
  declarations: [/\b(?:file|link|portal):(?:\/\/(?=\/))?([^"'\r\n]+)/g, QUOTED_PATH, /^\s*-\s+(\.\.\/.*?)\s*$/gm],
  signs: ['package.json'],
  isPart: isArchive,
};
const PYTHON: Ecosystem = {
  manifest: /^(?:pyproject\.toml|Pipfile|.*requirements.*\.(?:txt|in)|environment\.ya?ml)$/,
  declarations: [
    PATH_KEY,
    /\bfile:(?:\/\/)?(?:\/?\$\{PROJECT_ROOT\}\/|\{root:uri\}\/)?([^\s"'#;[]+)/g,
    /^\s*(?:- )?(?:(?:-e|--editable)[\s=]+)?["']?((?:\.\.|~)?\/[^\r\n"'#;[]+)/gm,
  ],
  signs: words('pyproject.toml setup.py setup.cfg'),
  isPart: isArchive,
};
const ECOSYSTEMS: Ecosystem[] = [
  NODE,
  PYTHON,
  {
    manifest: /^[tj]sconfig.*\.json$/,
    declarations: [QUOTED_PATH],
    signs: words('tsconfig.json package.json'),
    isPart: (file) => file.endsWith('.json') && /"(?:compilerOptions|extends)"\s*:/.test(textOf(file, 1 << 20)),
  },
  { manifest: /^Cargo\.toml$/, declarations: [PATH_KEY, QUOTED_PATH], signs: ['Cargo.toml'] },
  {
    manifest: /^go\.(?:mod|work)$/,
    declarations: [/(?:=>|^\s*use|^)[ \t]*["`]?(\.{0,2}\/(?!\/)[^\r\n"`]*?|\.\.)["`]?[ \t]*(?:\s\/\/.*)?\r?$/gm],
    signs: ['go.mod'],
  },
  {
    manifest: /^settings\.gradle(?:\.kts)?$/,
    declarations: [QUOTED_PATH],
    signs: words('settings.gradle settings.gradle.kts build.gradle build.gradle.kts'),
  },
  {
    manifest: /^pom\.xml$/,
    declarations: [/<module>\s*([^<]+?)\s*</g],
    signs: ['pom.xml'],
  },
  { manifest: /^Gemfile$/, declarations: [QUOTED_PATH], signs: ['*.gemspec'] },
  { manifest: /^composer\.json$/, declarations: [QUOTED_PATH], signs: ['composer.json'] },
  { manifest: /^mix\.exs$/, declarations: [QUOTED_PATH], signs: ['mix.exs'] },
  { manifest: /^pubspec\.yaml$/, declarations: [/^\s+path:\s*["']?([^"'\r\n#]+)/gm], signs: ['pubspec.yaml'] },
];

const ecosystemOf = (name: string) => ECOSYSTEMS.find(({ manifest }) => manifest.test(name));
const manifestsBelow = searchFor((_, name) => ecosystemOf(name) !== undefined, 300);

const declaredIn = untilChanged((manifest) =>
  (ecosystemOf(path.basename(manifest))?.declarations ?? [QUOTED_PATH])
    .flatMap((pattern) => matchesIn(manifest, pattern))
    .map((value) => value.trim().replace(/%20/g, ' ')),
);

function isPackage(target: string, ecosystem: Ecosystem): boolean {
  const stats = statOf(target);
  if (stats?.isFile()) return ecosystem.isPart?.(realPath(target)) ?? false;
  const holds = (sign: string) =>
    sign.startsWith('*')
      ? entriesOf(target).some(({ name }) => name.endsWith(sign.slice(1)))
      : holdsAny(target, [sign]);
  return stats !== undefined && ecosystem.signs.some(holds);
}

/** The packages that a manifest names. A last `*` stands for every package in a folder. */
function packagesOf(manifest: string, home: string, ecosystem: Ecosystem, base = path.dirname(manifest)): string[] {
  return declaredIn(manifest)
    .map((value) => typedPath(value, home, base))
    .flatMap((target) => {
      const folder = /^(.*)\/\*+$/.exec(target)?.[1];
      return folder ? entriesOf(folder).map(({ name }) => path.join(folder, name)) : [target, `${target}.json`];
    })
    .filter((target) => isPackage(target, ecosystem));
}

const parentPom = untilChanged((pom) =>
  matchesIn(pom, /<parent>([\s\S]*?)<\/parent>/g).map((parent) => {
    const named = path.resolve(pom, '..', /<relativePath>\s*([^<]+?)\s*</.exec(parent)?.[1] ?? '..');
    return path.basename(named) === 'pom.xml' ? named : path.join(named, 'pom.xml');
  }),
);

/** The manifests in folders above that a tool reads along with this one. Their folders are not opened. */
function manifestsAbove(manifest: string): string[] {
  const above = (name: string) => foldersAbove(path.dirname(manifest)).map((folder) => path.join(folder, name));
  const name = path.basename(manifest);
  if (name === 'pom.xml') return parentPom(manifest);
  if (name === 'go.mod') return above('go.work');
  return name === 'Cargo.toml' ? above(name).filter((file) => cargoWorkspace(file).length > 0) : [];
}

const cargoWorkspace = untilChanged((file) => matchesIn(file, /^(\[workspace)[\].]/gm));

const linksIn = untilChanged((folder) =>
  entriesOf(folder)
    .filter((entry) => entry.isSymbolicLink() || entry.name.startsWith('@'))
    .map((entry) => path.join(folder, entry.name)),
);

/** What `npm link` and its like have left. */
const linkedPackages = (folder: string) =>
  linksIn(folder)
    .flatMap((entry) => (path.basename(entry).startsWith('@') ? linksIn(entry) : [entry]))
    .map(realPath)
    .filter((target) => !isInside(folder, target) && isPackage(target, NODE));

/** The sources of editable installs. They name the code, which may lie a level or two below the manifest. */
const editableInstalls = untilChanged((sitePackages) =>
  entriesOf(sitePackages)
    .filter(({ name }) => /\.(?:pth|egg-link)$|^__editable__.*\.py$/.test(name))
    .flatMap(({ name }) => matchesIn(path.join(sitePackages, name), /(?:^|: ')(\/[^'\r\n]+)/gm))
    .map((code) => path.resolve(code))
    .flatMap((code) => [code, ...foldersAbove(code).slice(0, 2)].find((each) => isPackage(each, PYTHON)) ?? []),
);

interface Search {
  project: string;
  workspace: string;
  home: string;
  sitePackages: string[];
  /** Cargo's settings files, which can patch a dependency. */
  cargoSettings: string[];
  /** Whether a real path may be opened at all. */
  isAllowed(target: string): boolean;
}

/** The packages and single files outside the project that it needs, and those that they need in turn. */
export function pathDependencies({ project, workspace, home, isAllowed, ...search }: Search): string[] {
  const found = new Set<string>();
  const manifests = new Set([...new Set([workspace, project])].flatMap((top) => manifestsBelow(top).found));
  const add = (target: string) => {
    const real = realPath(target);
    const named = isInside(project, target) ? real : target;
    if (found.has(named) || !statOf(real) || !isAllowed(real)) return;
    found.add(named);
    if (path.basename(real) === 'node_modules') return;
    const inside = statOf(real)?.isFile() ? [real] : entriesOf(real).map(({ name }) => path.join(real, name));
    for (const file of inside) if (ecosystemOf(path.basename(file))) manifests.add(file);
  };

  search.sitePackages.flatMap(editableInstalls).forEach(add);
  const cargo = ecosystemOf('Cargo.toml') as Ecosystem;
  for (const file of search.cargoSettings) packagesOf(file, home, cargo, path.resolve(file, '../..')).forEach(add);

  const searched = new Set<string>();
  for (const manifest of manifests) {
    const ecosystem = ecosystemOf(path.basename(manifest)) as Ecosystem;
    packagesOf(manifest, home, ecosystem).forEach(add);
    manifestsAbove(manifest)
      .filter((file) => path.basename(realPath(file)) === path.basename(file))
      .forEach(add);
    // Node looks for packages in every folder above.
    for (const folder of ecosystem === NODE ? foldersAbove(manifest) : []) {
      const packages = path.join(folder, 'node_modules');
      if (searched.has(packages)) break;
      searched.add(packages);
      if (!statOf(packages) || path.basename(realPath(packages)) !== 'node_modules') continue;
      add(packages);
      linkedPackages(packages).forEach(add);
    }
  }
  return [...found].filter((target) => !isInside(project, target));
}
