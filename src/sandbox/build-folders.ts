import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { statOf } from '../common/files.ts';
import { shortHash } from '../common/hash.ts';
import { isInside, realPath } from '../common/paths.ts';
import { words } from '../common/words.ts';
import { matchesIn } from './listings.ts';
import { isPersonal } from './personal.ts';
import type { Mounting } from './policy.ts';
import { type PathRequest, request } from './rules.ts';
import type { Confinement } from './sandbox.ts';
import { agentFolder } from './stand-ins.ts';
import { cargoSettings } from './tool-settings.ts';

/** Variables that move the results of a build out of the project. */
const VARIABLES = words(`
  CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR CARGO_BUILD_BUILD_DIR PYTHONPYCACHEPREFIX MYPY_CACHE_DIR RUFF_CACHE_DIR
  MIX_BUILD_ROOT MIX_BUILD_PATH NX_CACHE_DIRECTORY TURBO_CACHE_DIR GOLANGCI_LINT_CACHE
`);

/** Cargo's settings do the same, unless a variable overrules them. */
const CARGO_SETTINGS = {
  CARGO_BUILD_TARGET_DIR: /^\s*(?:build\.)?target-dir\s*=\s*["'](.+?)["']/gm,
  CARGO_BUILD_BUILD_DIR: /^\s*(?:build\.)?build-dir\s*=\s*["'](.+?)["']/gm,
};

/**
 * Replaces each build folder outside the project with an empty one for this copy. Build tools go by file times, so
 * what the user or another copy has built in the meantime would pass for the result of this copy's sources.
 * A copy drops these folders whenever it is refreshed.
 */
export function privateBuildFolders(confinement: Confinement, root: string, mounting?: Mounting) {
  const { env, cwd, workspace, home, temp, copy, sessionRoot } = confinement;
  const folders = new Map<string, string>();
  for (const file of cargoSettings(workspace, home, env).toReversed()) {
    for (const [variable, pattern] of Object.entries(CARGO_SETTINGS)) {
      for (const value of matchesIn(file, pattern)) {
        folders.set(variable, path.resolve(file, '../..', value.replace('{cargo-cache-home}', `${home}/.cargo`)));
      }
    }
  }
  for (const variable of VARIABLES) if (env[variable]) folders.set(variable, path.resolve(cwd, env[variable]));

  const requests: PathRequest[] = [];
  const variables: Record<string, string> = {};
  for (const [variable, folder] of folders) {
    const real = realPath(folder);
    if ([root, copy?.tree ?? root].some((own) => isInside(own, real))) continue;
    const name = shortHash(folder, 8);
    const own = copy ? path.join(copy.folder, 'builds', name) : agentFolder(temp, 'builds', name);
    mkdirSync(own, { recursive: true });
    const isNarrow = !isPersonal(real, [home]) && ![root, sessionRoot].some((each) => isInside(real, each));
    // Scripts may spell the folder out, so it keeps its path where it can.
    const keepsPath = mounting && isNarrow && real === folder && statOf(folder)?.isDirectory();
    requests.push(
      ...request('write', [own]).map((rule) => (keepsPath ? { ...rule, path: folder, source: own } : rule)),
    );
    if (!keepsPath) variables[variable] = own;
  }
  return { requests, variables };
}
