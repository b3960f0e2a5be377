// Learns the hosts of package registries from settings, from lockfiles and from the managers themselves.
import { lstatSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { logFailure } from '../common/debug.ts';
import { attempt, entriesOf, namesIn, statOf, textOf } from '../common/files.ts';
import { generatedKind } from '../common/generated.ts';
import { parseHost } from '../common/hosts.ts';
import { isInside, realPath } from '../common/paths.ts';
import { type Environment, findProgram, pathFolders } from '../common/programs.ts';
import { MANAGERS, type Manager } from './managers.ts';

const LARGEST_FILE = 32 * 2 ** 20;
/** Every run waits for the search, so it covers only the folders nearest to the top. */
const MOST_FOLDERS = 50;
const DEEPEST = 3;
const QUERY_TIMEOUT_MS = 15_000;

const unique = (items: string[]) => [...new Set(items)];

/** Java's properties write `https\://`. */
function hostsIn(text: string): string[] {
  const origins = text.replaceAll('\\:', ':').match(/\bhttps?:\/\/[^\s/"'<>,|;]+/gi) ?? [];
  return unique(origins).flatMap((origin) => (origin.includes('*') ? [] : (parseHost(origin) ?? [])));
}

/** Comments, and the places that a Maven project is published to, name no registry to install from. */
const NOT_IN_EFFECT =
  /<!--[\s\S]*?(?:-->|$(?![\s\S]))|<distributionManagement>[\s\S]*?(?:<\/distributionManagement>|$(?![\s\S]))|(?:^|[ \t])(?:[#;]|\/\/).*/gm;

const hostsSetIn = (text: string, { pattern }: Manager) =>
  hostsIn([...text.replace(NOT_IN_EFFECT, '').matchAll(pattern)].map((match) => match.slice(1).join(' ')).join(' '));

function expand(file: string): string[] {
  const [folder = '', rest] = file.split('/*');
  return rest === undefined ? [file] : namesIn(folder).map((name) => `${folder}/${name}${rest}`);
}

/** A file that lies in the project does not count, as agents write there. */
function userSettings(manager: Manager, env: Environment, home: string, project: string) {
  const files = manager.settings({ env, home, config: env.XDG_CONFIG_HOME || `${home}/.config` });
  const text = files
    .flatMap((file) => (file && path.isAbsolute(file) ? expand(file) : []))
    .filter((file) => statOf(file) && !isInside(project, realPath(file)))
    .map((file) => textOf(file));
  const variables = Object.keys(env).filter((name) => env[name] && manager.variables?.test(name));
  return { files: text.join('\n'), variables: variables.map((name) => `${name}=${env[name]}`).join('\n') };
}

/** The registries that the user's own settings and variables name. */
export function userRegistries(env: Environment, home: string, project: string): string[] {
  return MANAGERS.flatMap((manager) => {
    const { files, variables } = userSettings(manager, env, home, project);
    return [...hostsSetIn(files, manager), ...hostsIn(variables)];
  });
}

/**
 * The registry that each installed manager uses outside any project. The programs run unconfined, so none is taken
 * from `project`, and they start in the root folder.
 */
export async function defaultRegistries(env: Environment, home: string, project: string): Promise<string[]> {
  const folders = pathFolders(env.PATH).filter(
    (folder) => !isInside(project, realPath(folder)) && !folder.includes('/node_modules/'),
  );
  const offline = { COREPACK_ENABLE_NETWORK: '0', GOTOOLCHAIN: 'local', npm_config_update_notifier: 'false' };
  const own = Object.entries(env).filter(([, value]) => !value?.includes(project));
  const options = {
    cwd: '/',
    env: { ...Object.fromEntries(own), ...offline, PATH: folders.join(path.delimiter) },
    extendEnv: false,
    stdin: 'ignore',
    timeout: QUERY_TIMEOUT_MS,
    killSignal: 'SIGKILL',
  } as const;

  const found = MANAGERS.map(async (manager) => {
    const program = manager.programs.map((name) => findProgram(name, folders)).find(Boolean);
    if (!program) return [];
    const mayAsk = manager.query && !isInside(project, realPath(program));
    const answer = mayAsk && (await execa(program, manager.query, options).catch(logFailure(`asking ${program}`)));
    // Go names its checksum database without a scheme.
    if (answer)
      return hostsIn(answer.stdout.replace(/^(?=[\w-]+(?:\.[\w-]+)+(?:\+|$))/gm, 'https://').replaceAll('+', ' '));
    const { files, variables } = userSettings(manager, env, home, project);
    return manager.replacedBy?.test(`${files}\n${variables}`) ? [] : hostsIn(manager.unset);
  });
  return unique((await Promise.all(found)).flat());
}

/** The files of a folder and of its nearest subfolders. Links are not followed. */
export function nearestFiles(top: string, deepest = DEEPEST): string[] {
  const files: string[] = [];
  const folders = [{ folder: top, depth: 0 }];
  for (const { folder, depth } of folders) {
    for (const entry of entriesOf(folder)) {
      const { name } = entry;
      if (!entry.isDirectory()) {
        files.push(`${folder}/${name}`);
        continue;
      }
      const hasRoom = depth < deepest && folders.length < MOST_FOLDERS && !name.startsWith('.') && !generatedKind(name);
      if (hasRoom || (depth === 0 && /^(?:\.cargo|\.mvn|gradle)$/.test(name)) || name === 'wrapper')
        folders.push({ folder: `${folder}/${name}`, depth: depth + 1 });
    }
  }
  return files;
}

const PROJECT_FILE = new RegExp(MANAGERS.flatMap(({ projectFiles }) => projectFiles?.source ?? []).join('|'));

/** The registries that the settings and lockfiles among these files name. */
export function projectRegistries(files: string[]): string[] {
  const hosts = unique(files.filter((file) => PROJECT_FILE.test(file))).flatMap((file) => {
    const manager = MANAGERS.find(({ projectFiles }) => projectFiles?.test(file));
    return manager && attempt(() => lstatSync(file))?.isFile() ? hostsSetIn(textOf(file, LARGEST_FILE), manager) : [];
  });
  return unique(hosts);
}
