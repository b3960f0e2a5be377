import path from 'node:path';
import { isInside } from '../../common/paths.ts';
import { CONTROL_PATHS } from '../../common/protected-paths.ts';
import { wordSet } from '../../common/words.ts';
import type { Inspection } from '../inspection.ts';
import { DEEP, hasWildcard, isOpaque, matchesName } from '../marks.ts';
import type { Finding, RuleName } from '../verdict.ts';
import { containsSource, isBulk, isOnlyWildcards } from './bulk.ts';
import type { Place } from './disk.ts';
import { isCredentialStore, isProjectSecret, isSecretFileName } from './secrets.ts';
import { isDependency } from './zones.ts';

/**
 * What a command does to a path.
 * - `stat`, `list` and `walk` learn about a file, a folder's names or a whole tree's names, but no content.
 * - `use` hands it to a program that may read or write it.
 * - `edit` reads and writes it. `move` takes the entry itself away, and `remove` destroys it.
 * - `overwrite` is a write that throws the old content away.
 */
export type Access = 'stat' | 'list' | 'walk' | 'read' | 'use' | 'write' | 'overwrite' | 'edit' | 'move' | 'remove';

type Objection = Omit<Finding, 'subject'>;

const CHANGES = wordSet('write edit move remove');
const LOSSES = wordSet('bulk-delete discards-work');
const NAMES_ONLY = wordSet('stat list walk');
const HARMLESS_DEVICE = /^\/dev\/(null|zero|full|u?random|std(in|out|err)|tty|fd\/\d+)$/;
const CONTROL = CONTROL_PATHS.map((control) => control.toLowerCase().split('/'));

/** What stands against using a path in that way. */
export function assess(inspection: Inspection, access: Access, spelled: string, cwd: string): Objection[] {
  if (spelled === '' || spelled === '-') return [];
  if (isOpaque(spelled) || (isOpaque(cwd) && !/^[/~]/.test(spelled))) {
    if (NAMES_ONLY.has(access)) return [];
    return [{ rule: isSecretFileName(path.basename(spelled)) ? 'secret' : 'unresolved' }];
  }
  if (access === 'overwrite') {
    // Emptying many files loses as much as deleting them.
    const lost = hasWildcard(spelled) ? assess(inspection, 'remove', spelled, cwd) : [];
    return [...assess(inspection, 'write', spelled, cwd), ...lost.filter(({ rule }) => LOSSES.has(rule))];
  }
  const followLast = access !== 'move' && access !== 'remove';
  const places = inspection.disk.places(spelled, cwd, followLast);
  const objections = places.flatMap((place): Objection | [] => {
    const rule = assessPlace(inspection, access, place, path.basename(spelled));
    return rule ? { rule, path: place.path } : [];
  });
  // In a copy it is known what the user has not committed, so a folder or a pattern of any name is checked for it.
  const [{ path: target }] = places;
  const { confined, workspace } = inspection.scope;
  const many = hasWildcard(target) || inspection.disk.stat(target)?.isDirectory();
  if (confined && access === 'remove' && many && isInside(workspace, target))
    objections.push({ rule: 'discards-work', path: target, loss: { kinds: ['changed', 'added'], paths: [target] } });
  return objections;
}

function assessPlace(inspection: Inspection, access: Access, place: Place, name: string): RuleName | undefined {
  const file = place.path;
  if (HARMLESS_DEVICE.test(file) && access !== 'move' && access !== 'remove') return undefined;
  const { zone, root } = inspection.zones.of(place);
  if (zone === 'session') return 'session-root';
  if (zone === 'outside') return assessOutside(inspection, access, file);
  if (zone !== 'workspace' && root === inspection.zones.home && isCredentialStore(file, root)) return 'secret';
  if (zone === 'readable' && CHANGES.has(access))
    return inspection.zones.inSessionRoot(file) ? 'session-root' : 'outside-write';
  if (NAMES_ONLY.has(access)) return undefined;

  const relative = file.slice(root.length);
  const segments = relative.toLowerCase().split('/').slice(1);
  if (CHANGES.has(access) && zone === 'workspace') {
    if (inspection.scope.readOnly) return 'read-only';
    if (isControl(segments, access)) return 'control-file';
    if (segments.includes('.git') && relative !== '/.git/info/exclude') return 'git-state';
  }
  if (isSecretOnDisk(inspection, file, relative, name)) {
    // A name alone proves little about a file that is not there yet, or that is only deleted.
    const unread = access === 'remove' || (access === 'write' && !inspection.disk.stat(file));
    if (!unread) return 'secret';
    if (zone === 'workspace') return 'may-hold-secrets';
  }
  if (zone === 'readable' && access === 'use') {
    const input =
      isDependency(relative) || (inspection.zones.inSessionRoot(file) && inspection.disk.stat(file)?.isFile());
    return input ? undefined : 'outside-run';
  }
  if (access === 'remove' || access === 'move') {
    if (zone === 'workspace') {
      // A built program may be called `server` or `app`.
      if (inspection.disk.stat(file)?.isFile()) return undefined;
      const work = access === 'remove' && !isDependency(relative) && containsSource(inspection.disk, file, segments);
      return work || isBulk(segments, access === 'remove') ? 'bulk-delete' : undefined;
    }
    if (segments.every(isOnlyWildcards) && inspection.zones.containsRoot(root)) return 'outside-write';
    if (inspection.zones.containsRoot(file)) return 'outside-write';
  }
  return undefined;
}

function assessOutside({ zones, scope, disk }: Inspection, access: Access, file: string): RuleName | undefined {
  if (/^\/dev\/(tcp|udp)\//.test(file))
    return /^\/dev\/...\/(localhost|127\.0\.0\.1)\//.test(file) ? undefined : 'send-out';
  if (isCredentialStore(file, zones.home)) return 'secret';
  if (CHANGES.has(access)) return 'outside-write';
  if (access === 'stat' || (access === 'list' && isInside(file, scope.workspace))) return undefined;
  if (!NAMES_ONLY.has(access) && isSecretFileName(path.basename(file)) && !/\/ssl\/certs\//.test(file)) return 'secret';
  const settings = /^(\/private)?\/etc(\/|$)/.test(file);
  // A toolchain's file is input. A folder, or a file that is not there yet, may be where the output goes.
  if (access === 'use')
    return zones.isToolchain(file) && !settings && disk.stat(file)?.isFile() ? undefined : 'outside-run';
  // A search through these would sweep up the secrets that they hold.
  const sweeping =
    access === 'read' && (/\/(etc(\/ssh|\/ssl)?|\.cargo|\.gem)$/.test(file) || (settings && hasWildcard(file)));
  return zones.isToolchain(file) && (!sweeping || file.endsWith('release')) ? undefined : 'outside-read';
}

/** `name` is the name that was asked for, which differs from the file's own if it is a link. */
function isSecretOnDisk({ disk }: Inspection, file: string, relative: string, name: string): boolean {
  // A project's npm settings are secret only if they hold a token.
  if (/\/\.(npmrc|yarnrc\.yml)$/i.test(file))
    return /(_auth|authtoken|password)\w*\s*[=:]\s*[^\s$]/i.test(disk.smallFile(file) ?? '');
  const pem = file.endsWith('.pem') ? (disk.smallFile(file) ?? '') : '';
  if (/BEGIN (CERTIFICATE|PUBLIC KEY)/.test(pem) && !pem.includes('PRIVATE')) return false;
  if (!isProjectSecret(relative)) return isSecretFileName(name) && Boolean(disk.stat(file)?.isFile());
  // `.env` can be a virtual environment, and `credentials` a folder of source code.
  return !disk.stat(file)?.isDirectory() || /\/\.(ssh|gnupg|aws|kube|secrets)$/.test(file);
}

/** Whether a path is a control file of the project or of one nested in it, or takes one with it. */
function isControl(segments: string[], access: Access): boolean {
  const takesAll = access === 'remove' || access === 'move' || segments.at(-1) === '.git';
  return segments.some((_, start) =>
    CONTROL.some((control) =>
      control.every((name, at) => {
        const segment = segments[start + at];
        if (segment === undefined) return takesAll;
        return at === 0 && isOnlyWildcards(segment) ? false : segment === DEEP || matchesName(segment, name);
      }),
    ),
  );
}
