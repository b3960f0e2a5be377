import path from 'node:path';
import { nanoid } from 'nanoid';
import { Line, type Owners, type Place } from './line.ts';
import { Pace } from './pace.ts';

/** A turn at the provider. */
export interface Slot extends Disposable {
  succeeded(): void;
  /** Narrows the queue. Returns whether our own other requests explain the refusal, so that it is no failed try. */
  refused(retryAfterMs?: number): boolean;
}

interface OwnPlace extends Place {
  admit(besideOthers: boolean): void;
}

const holders = (places: Place[]) => places.filter(({ state }) => state === 'holds').length;

/**
 * One account's requests from every process that shares `folder`, first come first served, as many at once as the
 * provider turns out to take. A request marks its turn and then counts the turns again, so two can both step back
 * but never both go ahead, and there is no lock for a killed process to leave behind.
 */
export class RequestQueue {
  readonly #line: Line;
  readonly #pace: Pace;
  readonly #own = new Set<OwnPlace>();
  #tickets = 0;

  constructor(folder: string, owners: Owners, widest: number, perMinute?: number) {
    this.#line = new Line(folder, owners, () => this.#admit());
    this.#pace = new Pace(path.join(folder, 'pace.json'), widest, perMinute);
  }

  /** A place in line. A request that is tried again shows the same ticket, and so keeps its place. */
  ticket(): string {
    return [Date.now(), this.#tickets++].map((number) => String(number).padStart(14, '0')).join('-') + nanoid(6);
  }

  /** Resolves when it is the ticket's turn. `onWait` is called if that is not at once. */
  take(ticket: string, signal: AbortSignal, onWait?: () => void): Promise<Slot> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = () => {
        this.#leave(place);
        reject(signal.reason);
      };
      const place: OwnPlace = {
        ticket,
        state: 'waits',
        admit: (besideOthers) => {
          signal.removeEventListener('abort', abort);
          resolve(this.#slot(place, besideOthers));
        },
      };
      signal.addEventListener('abort', abort);
      this.#own.add(place);
      this.#line.show(place);
      this.#admit();
      if (place.state === 'waits') onWait?.();
    });
  }

  #slot(place: OwnPlace, startedBesideOthers: boolean): Slot {
    return {
      succeeded: () => this.#pace.widen(),
      refused: (retryAfterMs) => {
        const others = holders(this.#places()) - 1;
        this.#pace.narrow(others, retryAfterMs);
        return startedBesideOthers || others > 0;
      },
      [Symbol.dispose]: () => this.#leave(place),
    };
  }

  #places(): Place[] {
    return [...this.#own, ...this.#line.others()];
  }

  #leave(place: OwnPlace): void {
    this.#own.delete(place);
    this.#line.leave(place.ticket);
    this.#admit();
  }

  #admit(): void {
    for (;;) {
      const waiting = [...this.#own].filter(({ state }) => state === 'waits');
      const [next] = waiting.sort((a, b) => (a.ticket < b.ticket ? -1 : 1));
      if (!next) return;
      const { width, starts } = this.#pace.allowance();
      const places = this.#places();
      const ahead = places.filter(({ state, ticket }) => state === 'waits' && ticket < next.ticket).length;
      if (ahead >= Math.min(starts, width - holders(places))) return;

      this.#mark(next, 'holds');
      const inFlight = holders(this.#places());
      if (inFlight > width) {
        this.#mark(next, 'waits');
        return;
      }
      this.#pace.started();
      next.admit(inFlight > 1);
    }
  }

  #mark(place: OwnPlace, state: Place['state']): void {
    place.state = state;
    this.#line.show(place);
  }
}
