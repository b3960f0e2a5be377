import path from 'node:path';
import { statOf } from './files.ts';
import { isInside, realPath } from './paths.ts';
import { shellQuote } from './text.ts';

/** Points paths that lie in `from`, a real path, at the same place in `to`. */
export interface Move {
  from: string;
  to: string;
  home: string;
}

const PATH_START = /(?<=^|[\s"'=:(<>;|&])(?:~|\$HOME|\$\{HOME\})?"?\//g;
const NAME_END = /[/\s"'`;&|)<>:,=]/;
const LONGEST_PATH = 1024;

/** The quote that is open at the end of a piece of shell, if any. */
function openQuote(shell: string): string {
  return /["']/.exec(shell.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(["']).*/gs, '$1'))?.[0] ?? '';
}

/** Follows the path that starts `text` through the file system, name by name, until it enters `from`. */
function entryInto({ from, home }: Move, text: string): { length: number; real: string } | undefined {
  const literal = (spelt: string) => spelt.replace(/^(~|\$HOME|\$\{HOME\})/, () => home).replace(/\\(.)|["']/g, '$1');
  let found: { length: number; real: string } | undefined;
  for (let length = text.indexOf('/') + 2; length <= text.length; length++) {
    const next = text[length] ?? '/';
    if (!NAME_END.test(next)) continue;
    // A name may hold spaces and the like, so the longest that exists is the one meant.
    const name = literal(text.slice(0, length));
    if (statOf(name) && !/["'/]/.test(text[length - 1] ?? '')) found = { length, real: realPath(name) };
    if (next !== '/') continue;
    if (found && isInside(from, found.real)) return found;
    if (!statOf(name)) return undefined;
  }
  return undefined;
}

/**
 * Rewrites a shell command for a copy of the workspace. However the command spells the original, by `~`, `$HOME` or a
 * symlink, it would otherwise go back there and test the wrong files.
 */
export function relocateCommand(command: string, move: Move): string {
  let result = '';
  let done = 0;
  for (const { index } of command.matchAll(PATH_START)) {
    const entry = index >= done && entryInto(move, command.slice(index, index + LONGEST_PATH).split('\n')[0] ?? '');
    if (!entry) continue;
    const end = index + entry.length;
    const target = path.join(move.to, path.relative(move.from, entry.real));
    const [before, after] = [openQuote(command.slice(0, index)), openQuote(command.slice(0, end))];
    const isPlain = before === after && /^[\w./-]+$/.test(target);
    result += command.slice(done, index) + (isPlain ? target : before + shellQuote(target) + after);
    done = end;
  }
  return result + command.slice(done);
}

/** Rewrites the absolute path `from` in a message to the child. */
export function relocateText(text: string, { from, to }: Omit<Move, 'home'>): string {
  const isWord = (character = '') => /[\p{L}\p{N}_~-]/u.test(character);
  return text.replaceAll(from, (match, at: number) => {
    const [next, afterNext] = text.slice(at + match.length, at + match.length + 2);
    const longerName = isWord(text[at - 1]) || isWord(next) || (next === '.' && isWord(afterNext));
    return longerName || text.startsWith(to, at) ? match : to;
  });
}
