import type { Facts, Ruling } from '../../guard/supervisor/question.ts';
import { Answers } from '../../store/answers.ts';
import type { RunEvent } from '../state.ts';

interface Question {
  facts: Facts;
  /** When silence becomes a denial. */
  answerBy: number;
  offered: Answers;
  /** Resolves once it is answered or withdrawn. */
  closed: Promise<unknown>;
  resolve(ruling: Ruling): void;
}

/** The calls and connections of one run that wait for the parent, or for a person. The record shows the oldest. */
export class Questions {
  readonly #open = new Map<string, Question>();
  #asked = 0;
  #holds = 0;

  /** `folder` is where other processes leave their answers. */
  constructor(
    private readonly runId: string,
    private readonly folder: string,
    private readonly emit: (event: RunEvent) => void,
  ) {}

  /** Whether the agent stands still for an answer. One about a host does not stop it, unless `hold` is used. */
  get isHolding(): boolean {
    return this.#holds > 0 || [...this.#open.values()].some(({ facts }) => !facts.host);
  }

  /** Waits for `answer`. Rejects when `signal` aborts, which the caller sees to after `timeoutMs`. */
  ask(facts: Facts, signal: AbortSignal, timeoutMs: number): Promise<Ruling> {
    const requestId = `${this.runId}:${++this.#asked}`;
    const offered = new Answers(this.folder, requestId);
    // An answer that is there before its question comes from nobody who has read it.
    while (offered.take());
    let resolve: Question['resolve'] = () => {};
    const ruling = new Promise<Ruling>((settle, reject) => {
      resolve = settle;
      signal.addEventListener('abort', () => this.#close(requestId) && reject(signal.reason));
    });
    const closed = Promise.allSettled([ruling]);
    this.#open.set(requestId, { facts, answerBy: Date.now() + timeoutMs, offered, closed, resolve });
    this.#show();
    return ruling;
  }

  /** False when no such request is waiting. */
  answer(requestId: string, ruling: Ruling): boolean {
    this.#open.get(requestId)?.resolve(ruling);
    return this.#close(requestId);
  }

  /** Takes the answers that other processes have left. */
  collect(): void {
    for (const [requestId, { offered }] of this.#open) {
      const ruling = offered.take();
      if (ruling) this.answer(requestId, ruling);
    }
  }

  /** Resolves when the questions that are open now are closed. */
  async hold(): Promise<void> {
    await this.holdFor(Promise.all([...this.#open.values()].map(({ closed }) => closed)));
  }

  /** Counts the agent as standing still until `answer` is in. */
  holdFor<Answer>(answer: Promise<Answer>): Promise<Answer> {
    this.#holds++;
    return answer.finally(() => this.#holds--);
  }

  #close(requestId: string): boolean {
    const found = this.#open.delete(requestId);
    if (found) this.#show();
    return found;
  }

  #show(): void {
    const [[request_id, first] = []] = this.#open;
    this.emit({ type: 'permission', permission: first && { request_id, ...first.facts }, answerBy: first?.answerBy });
  }
}
