// Text that is safe to draw, and measured in the terminal's cells.
import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { inert } from '../terminal.ts';

/** A tab's width depends on its column. The others take no room, and could hide in a command. */
const UNMEASURABLE = /[\t\p{Zl}\p{Zp}\p{Cs}]|(?!\u200d|\ufe0f)[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

const visible = (text: string) =>
  inert(text).replace(UNMEASURABLE, (character) =>
    character === '\t' ? '    ' : `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );

/** Text on one line of exactly `width` cells. */
export function cell(text: string, width: number, align: 'left' | 'right' = 'left'): string {
  const cut = clip(visible(text).replaceAll('\n', ' '), width);
  const padding = ' '.repeat(Math.max(0, width - stringWidth(cut)));
  return align === 'left' ? cut + padding : padding + cut;
}

/** Cuts a line that is already safe, and may have colours. */
export function clip(line: string, width: number): string {
  let cut = line;
  // cli-truncate keeps all of a wide character that straddles the limit.
  for (let limit = width; cut && stringWidth(cut) > width; limit--) cut = cliTruncate(line, Math.max(0, limit));
  return cut;
}

/** Prose, on as many lines as it needs. */
export const wrap = (text: string, width: number): string[] =>
  wrapAnsi(visible(text), Math.max(2, width), { hard: true }).split('\n');

/**
 * Every character of a command, on as many lines as it needs. Terminals disagree on the width of emoji and marks, so
 * all but ASCII counts as wide: nothing can be pushed over the edge.
 */
export function wrapVerbatim(text: string, width: number): string[] {
  const lines = [''];
  let used = 0;
  for (const character of visible(text)) {
    const cells = character === '\n' ? 0 : character <= '~' ? 1 : 2;
    if (cells === 0 || used + cells > width) {
      lines.push('');
      used = 0;
    }
    if (cells > 0) lines[lines.length - 1] += character;
    used += cells;
  }
  return lines;
}
