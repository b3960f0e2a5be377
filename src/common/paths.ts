import { existsSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { attempt } from './files.ts';

/** Whether `target` is `folder` or lies below it. Both must be absolute and normalised. */
export function isInside(folder: string, target: string): boolean {
  return target.startsWith(folder) && (target === folder || target[folder.length] === '/' || folder.endsWith('/'));
}

/** The folders above a path, nearest first, up to `top`. */
export function foldersAbove(target: string, top = '/'): string[] {
  const parent = path.dirname(target);
  return target === top || parent === target ? [] : [parent, ...foldersAbove(parent, top)];
}

/** Drops the spaces and the one pair of quotes that come along when a value is pasted. */
export function unquote(value: string): string {
  return value
    .trim()
    .replace(/^(["'])(.*)\1$/s, '$2')
    .trim();
}

export const expandHome = (file: string, home: string): string => file.replace(/^~(?=$|\/)/, () => home);

/** Makes a path as a person typed it absolute: quotes, `~` and a trailing slash are all fine. */
export function typedPath(value: string, home: string, cwd: string): string {
  return path.resolve(cwd, expandHome(unquote(value), home));
}

/** Resolves the symlinks in the part of an absolute path that exists, and keeps the rest as written. */
export function realPath(target: string): string {
  // Most paths asked about are absent, and an exception costs ten times the look.
  const real = existsSync(target) && attempt(() => realpathSync.native(target));
  const parent = path.dirname(target);
  return real || (parent === target ? target : path.join(realPath(parent), path.basename(target)));
}
