import { realpathSync } from 'node:fs';
import path from 'node:path';

/** Whether `target` is `folder` or lies below it. Both must be absolute and normalised. */
export function isInside(folder: string, target: string): boolean {
  return target === folder || target.startsWith(folder.endsWith(path.sep) ? folder : folder + path.sep);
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
  try {
    return realpathSync.native(target);
  } catch {
    const parent = path.dirname(target);
    return parent === target ? target : path.join(realPath(parent), path.basename(target));
  }
}
