import { bold, dim, yellow } from 'yoctocolors';
import type { Entry, Snapshot } from '../../agents/overview.ts';
import { runIdOf } from '../../store/ids.ts';
import { deadlineOf, type Request, requestOf } from '../request.ts';
import { cell, clip, wrap } from './cells.ts';
import { requestLines } from './details.ts';
import { countOf, doingOf, labelOf } from './status.ts';
import { colourOf, stateOf, summaryOf, tableOf } from './table.ts';

/** A request takes no answer until it has been on the screen this long, so a key that was typed ahead does nothing. */
const GLANCE_MS = 300;
const NARROWEST = 20;

export interface Size {
  width: number;
  height: number;
}

export interface Answer {
  request_id: string;
  allow: boolean;
  remember?: boolean;
}

/** A page stays with the request that it was opened for, whatever its agent asks next. */
interface RequestPage {
  kind: 'request';
  entry: Entry;
  request: Request;
  offset: number;
  /** The size at which the lines above `offset` were shown. */
  size?: Size;
  shownAt?: number;
  /** When its last line was first shown, after all the others. */
  readAt?: number;
}

type Page = { kind: 'list' } | { kind: 'agent'; id: string; offset: number } | RequestPage;

const between = (least: number, value: number, most: number) => Math.max(least, Math.min(value, most));

/** Keys and their meanings, on as many lines as they need. */
function legend(width: number, ...keys: (string | false)[]): string[] {
  const text = keys.flatMap((key) => (key ? key.replaceAll(' ', '_') : [])).join(' ');
  const paint = (key: string) =>
    key.replace(/^([^_]*)_?(.*)/, (_, name, use) => `${bold(name)} ${dim(use.replaceAll('_', ' '))}`);
  return wrap(text.replaceAll(' ', '  '), width - 1).map((line) => line.split(/ +/).map(paint).join('  '));
}

/** `top` and `bottom` at their edges of exactly `height` lines. */
const spread = (top: string[], bottom: string[], height: number) =>
  [...top, ...Array<string>(Math.max(0, height - top.length - bottom.length)).fill(''), ...bottom].slice(0, height);

/** What `watch` shows, and what each key does. A key acts on the frame that was drawn last, never on newer facts. */
export class View {
  /** The outcome of the last answer. It stays until the next key. */
  notice = '';
  #page: Page = { kind: 'list' };
  #entries: Entry[] = [];
  /** Until the person chooses an agent, the first row is selected. */
  #selectedId?: string;
  #firstRow = 0;
  #pageRows = 1;
  /** The answers that the frame offers, by key. */
  #answers = new Map<string, Answer>();

  constructor(private readonly agentLines: (entry: Entry, width: number) => string[]) {}

  draw(snapshot: Snapshot, size: Size, now: number): string[] {
    this.#entries = snapshot.entries;
    this.#answers.clear();
    const page = this.#page;
    const frame =
      page.kind === 'request'
        ? this.#drawRequest(page, size, now)
        : page.kind === 'agent'
          ? this.#drawAgent(page, size)
          : this.#drawList(snapshot, size, now);
    return frame.map((line) => clip(line, size.width));
  }

  /** `key` is its name, as `up` or `y`. The caller draws again before the next. */
  press(key: string): Answer | 'quit' | undefined {
    const page = this.#page;
    const answer = this.#answers.get(key);
    const rows = this.#pageRows;
    const steps = { up: -1, k: -1, down: 1, j: 1, pageup: -rows, pagedown: rows, space: rows, home: -Infinity };
    // No key jumps over lines of a request.
    const step = new Map(Object.entries({ ...steps, end: page.kind === 'request' ? rows : Infinity })).get(key);
    this.#answers.clear();
    this.notice = '';
    if (key === 'q') return 'quit';
    if (answer || key === 'escape' || key === 'left') this.#page = { kind: 'list' };
    else if (step && page.kind !== 'list') page.offset += step;
    else if (step)
      this.#selectedId = this.#entries[between(0, this.#selected + step, this.#entries.length - 1)]?.agent.id;
    else if (page.kind !== 'request') this.#open(key, page.kind === 'agent' ? page.id : undefined);
    return answer;
  }

  get #selected(): number {
    return Math.max(
      0,
      this.#entries.findIndex(({ agent }) => agent.id === this.#selectedId),
    );
  }

  #find(id: string | undefined): Entry | undefined {
    return this.#entries.find(({ agent }) => agent.id === id);
  }

  #open(key: string, shownId?: string): void {
    const chosen = this.#find(shownId) ?? this.#entries[this.#selected];
    const entry = [chosen, ...this.#entries].find((each) => each && requestOf(each.run));
    const request = entry && requestOf(entry.run);
    if (key === 'a' && request) this.#page = { kind: 'request', entry, request, offset: 0 };
    else if (/^(return|enter|right)$/.test(key) && chosen && !shownId)
      this.#page = { kind: 'agent', id: chosen.agent.id, offset: 0 };
  }

  get #answerKey(): string | false {
    return this.#entries.some(({ run }) => requestOf(run)) && 'a answer a request';
  }

  #drawList(snapshot: Snapshot, { width, height }: Size, now: number): string[] {
    const { entries, older } = snapshot;
    const selected = entries[this.#selected];
    const keys = legend(width, this.#answerKey, '↑↓ select', 'enter details', 'q quit');
    const isRoomy = height >= 14;
    const summary = isRoomy
      ? [...summaryOf(snapshot, width, now), '']
      : summaryOf(snapshot, width, now).slice(0, height >= 8 ? 3 : 1);
    const notice = this.notice ? wrap(this.notice, width).slice(0, 3).map(yellow) : [];
    if (!selected)
      return spread([...summary, ...wrap('No agents yet. Start one with gsa run --detach.', width)], keys, height);

    const pane = isRoomy ? [bold(cell(labelOf(selected), width)), cell(doingOf(selected.run), width)] : [];
    const rows = Math.max(1, height - summary.length - pane.length - notice.length - keys.length - 2);
    this.#pageRows = rows;
    const first = between(this.#selected - rows + 1, this.#firstRow, this.#selected);
    this.#firstRow = between(0, first, entries.length - rows);
    const shown = entries.slice(this.#firstRow, this.#firstRow + rows);
    const range = `${this.#firstRow + 1}–${this.#firstRow + shown.length} of ${entries.length + older}`;
    const atEnd = older > 0 && shown.at(-1) === entries.at(-1);
    const rule =
      shown.length < entries.length + older ? `── ${range}${atEnd ? '; gsa list --all has the rest' : ''} ` : '';
    const table = tableOf(entries, shown, selected, width, now);
    return spread([...summary, ...table], [dim(rule.padEnd(width, '─')), ...pane, ...notice, ...keys], height);
  }

  /** The lines of `body` that fit in `rows`, and a rule that tells what follows. */
  #scroll(page: { offset: number }, body: string[], rows: number, width: number) {
    this.#pageRows = Math.max(1, rows);
    page.offset = between(0, page.offset, body.length - rows);
    const below = Math.max(0, body.length - page.offset - rows);
    const rule = dim((below > 0 ? `── ${countOf(below, 'more line')} ` : '').padEnd(width, '─'));
    return { shown: body.slice(page.offset, page.offset + Math.max(0, rows)), below, rule };
  }

  #drawAgent(page: { id: string; offset: number }, { width, height }: Size): string[] {
    const entry = this.#find(page.id);
    const title = entry
      ? `${bold(runIdOf(entry.run))}  ${colourOf(entry.run)(stateOf(entry.run))}  ${cell(entry.agent.name ?? '', 60).trimEnd()}`
      : 'This agent is gone.';
    const keys = legend(width, this.#answerKey, '↑↓ scroll', 'esc back', 'q quit');
    const body = entry ? this.agentLines(entry, width) : [];
    const { shown, rule } = this.#scroll(page, body, height - keys.length - 3, width);
    return spread([title, '', ...shown], [rule, ...keys], height);
  }

  #drawRequest(page: RequestPage, size: Size, now: number): string[] {
    const { width, height } = size;
    const { request, entry } = page;
    const { request_id } = request;
    const current = this.#find(entry.agent.id)?.run;
    const isWaiting = current !== undefined && requestOf(current)?.request_id === request_id;
    const title = wrap(`Request ${request_id} asks to use ${request.tool}`, width).map((line) => bold(yellow(line)));
    const like = request.host ? 'r allow this host from now on' : 'r allow and remember';
    const allKeys = legend(width, 'y allow', like, 'n deny', 'esc back');
    const rows = height - title.length - allKeys.length - 3;
    // Lines break elsewhere at another size, so the reading starts again.
    if (page.readAt === undefined && (page.size?.width !== width || page.size.height !== height)) page.offset = 0;
    page.size = size;
    if (width < NARROWEST || rows < 1)
      return spread(wrap('Too small for the request. Esc goes back.', width), [], height);

    const { shown, below, rule } = this.#scroll(page, requestLines(request, entry, width), rows, width);
    page.shownAt ??= now;
    if (below === 0) page.readAt ??= now;
    const mayDeny = isWaiting && now - page.shownAt >= GLANCE_MS;
    const mayAllow = mayDeny && now - (page.readAt ?? now) >= GLANCE_MS;
    if (mayDeny) this.#answers.set('n', { request_id, allow: false });
    if (mayAllow)
      this.#answers.set('y', { request_id, allow: true }).set('r', { request_id, allow: true, remember: true });

    const keys = mayAllow
      ? allKeys
      : legend(width, isWaiting && below > 0 && 'space read on', mayDeny && 'n deny', 'esc back');
    const status = isWaiting
      ? dim(page.readAt === undefined ? 'Read to the end to allow it.' : deadlineOf(request, now))
      : yellow('No longer waiting: it was answered elsewhere, timed out, or its run has ended.');
    return spread([...title, '', ...shown], [rule, status, ...keys], height);
  }
}
