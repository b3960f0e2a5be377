/** Hides the places where people keep their files, and puts back what the project needs from them. */

import path from 'node:path';
import { namesIn, statOf, textOf } from '../common/files.ts';
import { foldersAbove, isInside, realPath } from '../common/paths.ts';
import { untilChanged } from '../common/until-changed.ts';
import type { Repository } from '../git/repository.ts';
import { formatOf, isInSecretFolder, isSecretFile, KEY_FOLDER, ROOT_LOGIN } from '../secrets/catalogue.ts';
import { homesOf, storePlaces } from './hidden.ts';
import { holdsAny, matchesIn, searchFor } from './listings.ts';
import { pathDependencies } from './path-dependencies.ts';
import { isPersonal, personalPlaces } from './personal.ts';
import { type PathRequest, request } from './rules.ts';
import type { Confinement } from './sandbox.ts';
import { standIn, withoutSecretValues } from './stand-ins.ts';
import { cargoSettings, toolSettings } from './tool-settings.ts';
import { hopsFrom, pythonEnvironments, sitePackages, toolchains } from './toolchains.ts';

/** Each name in a rebuilt folder is a mount. */
const MAX_REBUILT = 200;
const LARGEST_SETTINGS = 2 ** 16;

/** A repository's history holds its secret files too, and its configuration may hold a token. */
const isSecret = (target: string, name: string) =>
  name === '.git' ||
  KEY_FOLDER.test(target) ||
  ((isSecretFile(name.toLowerCase()) ||
    isInSecretFolder(target.toLowerCase()) ||
    formatOf(name) === 'npmrc' ||
    name === '.mcp.json') &&
    statOf(target)?.isFile() === true);

const secretsBelow = searchFor(isSecret, 5000);
const secretsIn = untilChanged((folder) =>
  namesIn(folder)
    .filter((name) => name !== '.git' && isSecret(`${folder}/${name}`, name))
    .map((name) => `${folder}/${name}`),
);

/**
 * Reveals a path but for some below it. A mount that hides a file vanishes when the file is replaced, and cannot hide
 * one that appears later. So the folder that holds such a file is hidden, and its other entries are put back.
 */
function revealExcept(target: string, excluded: string[]): PathRequest[] {
  const [shown, ...link] = request('reveal', [target]);
  if (!shown) return [];
  const inside = excluded.flatMap((each) => {
    const top = [shown.path, target].find((folder) => each !== folder && isInside(folder, each));
    return top ? [shown.path + each.slice(top.length)] : [];
  });
  if (inside.length === 0) return [shown, ...link];
  const entries = namesIn(shown.path).map((name) => path.join(shown.path, name));
  if (entries.length > MAX_REBUILT) return [shown, ...link, ...request('hidden', inside)];

  const isExcluded = (entry: string) =>
    inside.some(
      (each) =>
        entry === each ||
        (entry.startsWith(each) && /^[.~](?:$|lock|bak|backup|old|tmp|new)/.test(entry.slice(each.length))),
    );
  const kept = entries
    .filter((entry) => !isExcluded(entry))
    // A link is put back as a link. What it leads to is not opened for its sake.
    .flatMap((entry) =>
      realPath(entry) === entry ? revealExcept(entry, inside) : request('reveal', [entry]).slice(1),
    );
  return [{ ...shown, access: 'hidden' }, ...link, ...kept];
}

/** The object stores that a repository borrows from, after `git clone --shared` or `--reference`. */
const borrowedObjects = ({ commonDir }: Repository) =>
  matchesIn(`${commonDir}/objects/info/alternates`, /^([^#\n].*)$/gm)
    .map((line) => path.resolve(commonDir, 'objects', line))
    .filter((folder) => path.basename(realPath(folder)) === 'objects' && holdsAny(folder, ['pack']));

/** A file's text without its secrets, if it has any. A hook or another program would no longer run. */
const scrubbed = untilChanged((file) => {
  const text = textOf(file, LARGEST_SETTINGS);
  return /^#!|\0/.test(text) ? [] : [withoutSecretValues(text)].filter((clean) => clean !== text);
});

const entriesOrSelf = (target: string) =>
  statOf(target)?.isDirectory() ? namesIn(target).map((name) => `${target}/${name}`) : target;

/** Stand-ins for the files that hold a login, among these paths and two levels below them, as in `mise/conf.d`. */
const withoutLogins = (targets: string[], sessionRoot: string): PathRequest[] =>
  targets
    .flatMap(entriesOrSelf)
    .flatMap(entriesOrSelf)
    .flatMap((file) =>
      scrubbed(file).flatMap((clean) =>
        request('hidden', [file]).map((rule) => ({ ...rule, standIn: standIn(sessionRoot, clean) })),
      ),
    );

interface Project {
  root: string;
  repository?: Repository;
  /** `guarded` are tool folders whose logins must stay hidden wherever the folders are. */
  caches: { readable: string[]; guarded: string[] };
  hidden: PathRequest[];
  /** Whether one file can be shown in another's place. */
  canMount: boolean;
  isOpen(target: string): boolean;
  /** False for a link that an agent may have planted. */
  isSound(target: string): boolean;
}

/** `needed` is what the project and its tools need. `asked` is what the user has opened, which may lift any hiding. */
export function visibleFiles(confinement: Confinement, project: Project): Record<'needed' | 'asked', PathRequest[]> {
  const { env, home, workspace, sessionRoot } = confinement;
  const { root, repository, caches, isOpen, isSound } = project;
  const homes = homesOf(confinement);
  const personal = request('hidden', personalPlaces(homes, root));
  const stores = [
    ...new Set([...storePlaces(confinement), ...project.hidden.flatMap((rule) => (rule.link ? [] : rule.path))]),
  ];
  const closed = new Set([...stores, sessionRoot]);
  const isInStore = (real: string) => [real, ...foldersAbove(real)].some((each) => closed.has(each));
  const opened = [root, ...confinement.writable, ...confinement.readable];
  const isLost = (target: string) =>
    !opened.some((folder) => isInside(folder, target)) &&
    (/^\/(?:tmp|run)\//.test(target) || personal.some((place) => isInside(place.path, target)));
  /** Those of the paths that are hidden, or lead into hiding, and are narrow enough to open. */
  const toOpen = (targets: string[]) =>
    [...new Set(targets)].filter((target) => {
      if (!statOf(target) || !isSound(target)) return false;
      const real = realPath(target);
      return (isLost(target) || isLost(real)) && !isPersonal(real, homes) && !closed.has(real);
    });

  const environments = pythonEnvironments([...new Set([workspace, root, path.dirname(root), home])], env);
  const programs = toOpen(toolchains({ env, homes, project: root, environments, isOpen })).filter(
    (target) => !isInside(realPath(target), root),
  );
  const settings = toolSettings(root, home, env, repository);
  const dependencies = pathDependencies({
    project: root,
    workspace,
    home,
    sitePackages: environments.flatMap(sitePackages),
    cargoSettings: cargoSettings(workspace, home, env),
    isAllowed: (real) => !isPersonal(real, homes) && !isInStore(real),
  });
  // A link in the project leads to its environment. Only that, and a dependency, is opened on a link's word.
  const linkedEnvironments = environments.filter(isOpen).map(realPath);

  const secretsOf = (folder: string) => {
    if (path.basename(folder) === 'node_modules') return [];
    const { found, unsearched } = secretsBelow(folder, root);
    return [...found, ...unsearched, ...(holdsAny(folder, [ROOT_LOGIN]) ? [`${folder}/${ROOT_LOGIN}`] : [])];
  };
  // A folder on PATH may be part of another project. Version managers are clones too, but have dotted names.
  const isProject = (folder: string) => !path.basename(folder).startsWith('.') && holdsAny(folder, ['.git', '.env']);
  const packages = toOpen(dependencies);
  const secrets = [
    ...packages.map(realPath).flatMap(secretsOf),
    ...programs
      .map(realPath)
      .flatMap((folder) =>
        isProject(folder) ? secretsOf(folder).filter((each) => each !== `${folder}/.git`) : secretsIn(folder),
      ),
  ];
  const excluded = [...closed, ...secrets];
  const others = toOpen([
    ...[...settings, ...(repository ? borrowedObjects(repository) : [])].flatMap((file) => [file, ...hopsFrom(file)]),
    ...linkedEnvironments,
    ...caches.readable,
  ]);
  const shown = [
    ...programs,
    ...packages,
    ...others.filter((target) => !isInStore(realPath(target))),
    ...caches.guarded.filter(
      (folder) => !isInside(root, folder) && !isPersonal(folder, homes) && !isInside(folder, root),
    ),
  ];

  const logins = project.canMount
    ? withoutLogins(
        others.filter((target) => settings.includes(target)),
        sessionRoot,
      )
    : [];

  return {
    needed: [
      ...personal,
      ...[...new Set(shown)].flatMap((target) => revealExcept(target, excluded)),
      ...logins.filter((rule) => !isInStore(rule.path) && !isInside(root, rule.path)),
    ],
    asked: confinement.readable.filter(isSound).flatMap((target) =>
      // The user has named this very store, or a folder of the project.
      isInStore(target) || isInside(root, target) ? request('reveal', [target]) : revealExcept(target, [...closed]),
    ),
  };
}
