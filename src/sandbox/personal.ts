/** Where people keep their own files. Those places are hidden, and what a build needs is put back. */

import path from 'node:path';
import { entriesOf } from '../common/files.ts';
import { isInside } from '../common/paths.ts';
import { untilChanged } from '../common/until-changed.ts';
import { words } from '../common/words.ts';
import { holdsAny } from './listings.ts';

/** The top folders of Linux and macOS that hold the system and installed programs. */
const SYSTEM =
  /^(?:usr|s?bin|lib(?:32|64|x32)?|etc|opt|var|nix|gnu|snap|sys|proc|dev|run|tmp|System|Library|Applications|private)$/;

/** They count wherever they lead, as some systems make them links into `/var`. */
const DATA_FOLDERS = words('/home /Users /root /mnt /media /srv /var/www /var/tmp /var/mail /var/backups');

/** Folders in which a project may lie among installed programs. */
const AMONG_PROGRAMS = /^(?:\/private)?(?:\/[^/]*|\/(?:usr(?:\/local)?|var)\/(?:local|share|lib|opt))$/;

/** Folders of a home that gather the files of many programs, or of the user. */
const GATHERING = new RegExp(
  `^(?:${[
    '\\.local(?:/(?:share|state|opt))?|\\.config|\\.cache|\\.var|snap',
    'Library(?:/(?:Application Support|Caches|CloudStorage(?:/[^/]+)?|Mobile Documents))?|AppData(?:/[^/]+)?',
    'Documents|Desktop|Downloads|Pictures|Music|Videos|Movies|Dropbox|OneDrive[^/]*|Google Drive',
  ].join('|')})$`,
  'i',
);

/** Anyone's home folder, a Windows one in WSL included, or a whole drive. */
const ANY_HOME = /^(?:\/mnt\/[a-z])?\/(?:home|Users)\/[^/]+|^\/(?:mnt|Volumes)\/[^/]+$|^\/run\/user\/\d+/i;

/** Whether opening this folder would open far more than one program or one package. */
export function isPersonal(folder: string, homes: string[]): boolean {
  if (['/tmp', '/run', ...DATA_FOLDERS].some((shared) => isInside(folder, shared))) return true;
  return [...homes, ...(ANY_HOME.exec(folder) ?? [])].some(
    (home) => isInside(folder, home) || (isInside(home, folder) && GATHERING.test(folder.slice(home.length + 1))),
  );
}

export const projectsIn = untilChanged((folder) =>
  entriesOf(folder)
    .filter((entry) => entry.isDirectory())
    .map((entry) => path.join(folder, entry.name))
    .filter((each) => holdsAny(each, ['.git', '.env'])),
);

/** Every top folder that is not the system's, and the neighbours of a project that lies in one that is. */
export function personalPlaces(homes: string[], project: string): string[] {
  const tops = entriesOf('/')
    .filter((entry) => entry.isDirectory() && !SYSTEM.test(entry.name))
    .map((entry) => `/${entry.name}`);
  const places = [...tops, ...DATA_FOLDERS, ...homes.filter((home) => !SYSTEM.test(home.slice(1)) && home !== '/')];
  if (['/tmp', '/private/tmp', ...places].some((place) => isInside(place, project))) return places;
  const parent = path.dirname(project);
  const neighbours = AMONG_PROGRAMS.test(parent) ? projectsIn(parent).filter((each) => each !== project) : [parent];
  return [...places, ...neighbours.filter((each) => !SYSTEM.test(each.slice(1)))];
}
