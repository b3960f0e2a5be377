import path from 'node:path';
import { purelyGeneratedKind } from '../../common/generated.ts';
import { isInside } from '../../common/paths.ts';
import { words } from '../../common/words.ts';
import type { Scope } from '../scope.ts';
import type { Disk, Place } from './disk.ts';

export type Zone = 'workspace' | 'scratch' | 'readable' | 'session' | 'outside';

const SYSTEM = words(`/usr /bin /sbin /lib /lib32 /lib64 /opt /nix /snap /sys /etc /private/etc /System /Library
  /Applications /var/lib/dpkg /home/linuxbrew`);

const HOME_TOOLCHAINS = words(`.cargo .rustup go/pkg go/bin .nvm .fnm .volta .bun .deno .npm .pnpm-store .yarn .pyenv
  .rbenv .rvm .gem .asdf .sdkman .m2/repository .gradle/caches .gradle/wrapper .ivy2 .nuget/packages .dotnet .pub-cache
  .ghcup .cabal .stack .opam .mix .julia .conda miniconda3 anaconda3 miniforge3 .virtualenvs .local/bin .local/lib
  .local/include .local/share/uv .local/share/mise .local/share/pnpm .cache/pip .cache/uv .cache/pypoetry
  .cache/go-build .cache/ms-playwright Library/Developer`);

/** Whether a file is among installed dependencies. */
export const isDependency = (file: string): boolean =>
  file.split('/').some((name) => purelyGeneratedKind(name) === 'dependencies');

/** A toolchain's own settings may hold a login. */
const TOOL_SETTINGS = /^\/[^/]+\/(config|settings|auth)[^/]*$/i;

const MACHINE_FACTS =
  /^\/proc\/(cpuinfo|meminfo|version|loadavg|uptime|stat|mounts|net\/\w+|sys\/.+|self\/(status|limits|cgroup))$/;

/** Says whose a place is. The deepest folder that the scope names decides. */
export class Zones {
  readonly home: string;
  readonly #workspace: string;
  readonly #roots: [folder: string, zone: Zone][];

  constructor(scope: Scope, disk: Disk) {
    const real = (folder: string) => disk.resolve(folder, scope.workspace);
    const zone = (folders: string[], name: Zone) => folders.map((folder): [string, Zone] => [real(folder), name]);
    this.home = real(scope.home);
    this.#workspace = scope.workspace;
    this.#roots = [
      ...zone([scope.workspace], 'workspace'),
      ...zone(scope.scratch, 'scratch'),
      ...zone(scope.readable ?? [], 'readable'),
      ...zone([scope.sessionRoot], 'session'),
      ...zone([scope.home], 'outside'),
    ].sort(([a], [b]) => b.length - a.length);
  }

  of(place: Place): { zone: Zone; root: string } {
    const [root, zone] = this.#roots.find(([folder]) => isInside(folder, place.path)) ?? ['/', 'outside'];
    return zone === 'scratch' && this.#isNeighbour(place, root) ? { zone: 'outside', root: '/' } : { zone, root };
  }

  /** A project that lives under /tmp has neighbours there, which are no more scratch than they would be elsewhere. */
  #isNeighbour(place: Place, scratch: string): boolean {
    if (!isInside(scratch, this.#workspace)) return false;
    const [top = ''] = path.relative(scratch, this.#workspace).split('/');
    return place.viaWorkspace || isInside(path.join(scratch, top), place.path);
  }

  inSessionRoot(file: string): boolean {
    return this.#roots.some(([root, zone]) => zone === 'session' && isInside(root, file));
  }

  /** Whether the workspace, home or the session root lies below `folder`. */
  containsRoot(folder: string): boolean {
    return this.#roots.some(([root, zone]) => zone !== 'scratch' && root !== folder && isInside(folder, root));
  }

  /** Whether a place outside holds the system's or a toolchain's files, not the user's own. */
  isToolchain(file: string): boolean {
    if (isDependency(file) || MACHINE_FACTS.test(file)) return true;
    if (isInside(this.home, file) && TOOL_SETTINGS.test(file.slice(this.home.length))) return false;
    if (isInside(this.home, file)) return HOME_TOOLCHAINS.some((folder) => isInside(`${this.home}/${folder}`, file));
    const parent = path.dirname(this.#workspace);
    return SYSTEM.some((folder) => isInside(folder, file) && !(isInside(folder, parent) && isInside(parent, file)));
  }
}
