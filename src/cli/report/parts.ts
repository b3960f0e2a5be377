// The small pieces that every section of the page is made of.
import { head, tail } from '../../common/text.ts';
import { type Content, html } from './html.ts';

export type Tone = 'good' | 'bad' | 'doubt' | 'plain';

export const badge = (tone: Tone | 'bad solid', text: string) => html`<span class="badge ${tone}">${text}</span>`;

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export const duration = (ms: number) =>
  ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;

/** A list of names and values, without those that are empty. */
export const facts = (entries: Record<string, Content>) =>
  html`<dl>${Object.entries(entries).map(([name, value]) => value && html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

/** A message of our own, in which `backticks` mark code. */
export const withCode = (text: string) =>
  text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

/** About `room` characters of a text. A command's output has its conclusion at the end, so both ends are kept. */
export function excerpt(text: string, room: number): string {
  if (text.length <= room) return text;
  const half = Math.floor(room / 2);
  return `${head(text, half)}\n\n[${counted(text.length - 2 * half, 'character')} left out]\n\n${tail(text, half)}`;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour starts with the escape character
const COLOURS = /\x1b\[[\d;]*m/g;

/** What a command printed. A browser drops the line feed that follows `<pre>`, so it is given one to drop. */
export const output = (text: string, room: number) =>
  html`<pre>\n${excerpt(text.replace(COLOURS, '').trimEnd(), room) || html`<i>No output</i>`}</pre>`;
