/**
 * The guard works out values without running anything. What it cannot spell out stands in the text as a mark,
 * so that `"$dir"/*.log` stays a plain string. Marks are Unicode noncharacters, which no honest command holds.
 */

/** Any text at all. */
export const UNKNOWN = '\ufdd0';
/** Text that came from another machine. */
export const FETCHED = '\ufdd1';
/** Text that may hold the value of a secret variable. */
export const SECRET = '\ufdd2';
/** The ids of processes found by a search. */
export const FOUND_PID = '\ufdd3';
/** The id of a process that the agent started. */
export const OWN_PID = '\ufdd4';
/** A number, date or hash: harmless as part of a file name. */
export const PLAIN = '\ufdd5';
/** The wildcards `*`, `?` and `**`, where the shell or `find` expands them. */
export const STAR = '\ufdd6';
export const ONE = '\ufdd7';
export const DEEP = '\ufdd8';

/** Some files below the current folder, as `git ls-files` prints them. */
export const FILE_LIST = `${DEEP}/${STAR}\n`;

export const hasMark = (text: string): boolean => /[\ufdd0-\ufdd8]/.test(text);
export const isOpaque = (text: string): boolean => /[\ufdd0-\ufdd3]/.test(text);
export const hasWildcard = (text: string): boolean => /[\ufdd6-\ufdd8]/.test(text);

/** What is known of text that a program made from `input`: only where it came from. */
export function derived(input = ''): string {
  return UNKNOWN + [FETCHED, SECRET, FOUND_PID].filter((mark) => input.includes(mark)).join('');
}

/** Unknown text that is the content of a file, as it is on disk or as git has it. It has no spaces, so it stays one word. */
export function contentMark(version: 'disk' | 'git', file: string): string {
  return `${UNKNOWN}@${version}:${Buffer.from(file).toString('hex')}${UNKNOWN}`;
}

/** The file on disk of which `text` is the whole content, if that is known. */
export function sourceOf(text: string): string | undefined {
  const hex = /^\ufdd0@disk:(\w+)\ufdd0$/.exec(text)?.[1];
  return hex && Buffer.from(hex, 'hex').toString();
}

/** Output that never ends, as that of `yes`. */
export const ENDLESS = `${UNKNOWN}@endless:${UNKNOWN}`;

/** Turns the wildcards of a pattern into marks. */
export function asPattern(text: string): string {
  return text.replace(/\*+|\?|\[[^\]/]{1,40}\]/g, (wildcard) => (wildcard.startsWith('*') ? STAR : ONE));
}

/** Text for people, and for programs that take wildcards literally. */
export function show(text: string): string {
  return text
    .replaceAll(STAR, '*')
    .replaceAll(ONE, '?')
    .replaceAll(DEEP, '**')
    .replace(/\ufdd0@(disk|git|endless):\w*/g, UNKNOWN)
    .replace(/[\ufdd0-\ufdd5]+/g, '…');
}

/** Whether a pattern of marks covers the whole of `name`. Unlike a regular expression, it cannot blow up. */
export function matches(pattern: string, name: string): boolean {
  let at = 0;
  let star = -1;
  let resume = 0;
  for (let index = 0; index < name.length; ) {
    if (pattern[at] === STAR) {
      star = at++;
      resume = index;
    } else if (pattern[at] === ONE || pattern[at] === name[index]) {
      at++;
      index++;
    } else if (star >= 0) {
      at = star + 1;
      index = ++resume;
    } else return false;
  }
  while (pattern[at] === STAR) at++;
  return at === pattern.length;
}

/** Like `matches`, with the shell's rule that only a literal dot matches a leading dot. */
export function matchesName(pattern: string, name: string): boolean {
  return (pattern.startsWith('.') || !name.startsWith('.')) && matches(pattern, name);
}
