import type { Child } from '../child/child.ts';
import { debug } from '../common/debug.ts';
import { messageOf } from '../common/errors.ts';
import type { Redactor, Secrets } from '../secrets/redactor.ts';
import { runIdOf } from '../store/ids.ts';
import type { AgentRecord, RunRecord, TranscriptEvent } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import type { Halt } from './halt.ts';
import { Questions } from './permissions/questions.ts';
import { advance, type RunEvent } from './state.ts';

/** Looking for secret files costs a `stat` for each folder, so the calls of one reply share a look. */
const SECRETS_FRESH_MS = 250;

type Untimed<Event> = Event extends unknown ? Omit<Event, 'at'> : never;

/** What the parent asked for. */
export interface Assignment {
  prompt: string;
  /** The verification as given. The record has it without secrets. */
  command: string;
  editsChecks: boolean;
  /** Paths whose contents go into the first message. */
  files?: string[];
  /** This run's ceiling on steps, in place of the agent's. */
  maxSteps?: number;
  redactor: Redactor;
  /** True for the tasks of a parallel call. */
  inTeam: boolean;
  askedAt: number;
  /** Set when the run only verifies again, with no turn of the model. It holds the answer that stands. */
  standingAnswer?: string;
}

/** A run in flight in this process: its record, its transcript, and the ways to reach it from outside. */
export class Run {
  readonly id: string;
  readonly standingAnswer?: string;
  readonly files: string[];
  readonly maxSteps?: number;
  readonly questions: Questions;
  command: string;
  redactor: Redactor;
  /** Messages from the parent that the child has yet to get. */
  readonly inbox: string[] = [];
  /** Hands a message to the turn in flight, if there is one. */
  deliver?: Child['steer'];
  /** Settles when the files are ready for the current turn. */
  turnBegun?: Promise<unknown>;
  /** False once a message could no longer be acted on. */
  steerable = true;
  /** What the parent is told, in full. */
  answer = '';
  /** What the child reported before a repair, which the repair's own report is added to. */
  account = '';
  /** Resolves when the final record is out and the agent is free. Never rejects. */
  done: Promise<void> = Promise.resolve();

  readonly #stop = new AbortController();
  readonly #end = new AbortController();
  #record: RunRecord;
  #saved: RunRecord;
  #earlierHits = 0;
  #secretsReadAt = Date.now();

  constructor(
    readonly agent: AgentRecord,
    record: RunRecord,
    { command, redactor, standingAnswer, files = [], maxSteps = agent.maxSteps }: Assignment,
    private readonly store: Store,
    private readonly onChange: (run: Run) => void,
  ) {
    this.id = runIdOf(record);
    this.#record = this.#saved = record;
    this.command = command;
    this.standingAnswer = standingAnswer;
    this.redactor = redactor;
    this.files = files;
    this.maxSteps = maxSteps;
    this.questions = new Questions(this.id, store.layout.agent(agent.id).answers, (event) => this.emit(event));
  }

  get record(): RunRecord {
    return this.#record;
  }

  /** Aborts, with a `Halt` as its reason, when the child must stop. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Aborts when all else must stop too. At a ceiling, the work is still verified. */
  get endSignal(): AbortSignal {
    return this.#end.signal;
  }

  /** The first cause is the one reported. */
  halt(halt: Halt): void {
    this.#stop.abort(halt);
    if (!halt.isCeiling) this.#end.abort(halt);
  }

  /** Advances the record and wakes those who wait. The disk follows on the next `flush`. */
  emit(event: RunEvent): void {
    if (event.type !== 'metered') debug(`run ${this.id}: ${event.type === 'phase' ? event.phase : event.type}`);
    this.#record = { ...advance(this.#record, event), activeAt: Date.now() };
    this.onChange(this);
  }

  /** Adds a remark for the parent, once. */
  note(text: string): void {
    if (!this.#record.notes.includes(text)) this.emit({ type: 'noted', text });
  }

  /** Saves the record if it changed. False if the disk refused it. */
  flush(): boolean {
    const record = this.#record;
    if (record !== this.#saved && this.tryWrite(() => this.store.saveRun(record))) this.#saved = record;
    return this.#saved === record;
  }

  /** A run goes on when the disk is full, and says so. */
  tryWrite(write: () => void): boolean {
    try {
      write();
      return true;
    } catch (error) {
      const lead = 'Part of this run was not stored.';
      if (!this.#record.notes.some((note) => note.startsWith(lead))) this.note(`${lead} ${messageOf(error)}`);
      return false;
    }
  }

  /** Whether any secret has had to be hidden. */
  get sawSecrets(): boolean {
    return this.#earlierHits + this.redactor.hits > 0;
  }

  /** Takes in the secrets that the workspace, or its `copy`, has gained since the run began. */
  async refreshSecrets(secrets: Secrets, copy?: string): Promise<void> {
    if (Date.now() - this.#secretsReadAt < SECRETS_FRESH_MS) return;
    this.#secretsReadAt = Date.now();
    const redactor = await secrets.forWorkspace(this.agent.workspace, copy);
    this.#earlierHits += this.redactor.hits;
    this.redactor = redactor;
  }

  /** A copy of `value` with the secrets taken out of its strings. */
  clean<Value>(value: Value): Value {
    return JSON.parse(this.redactor.redact(JSON.stringify(value)));
  }

  log(event: Untimed<TranscriptEvent>): void {
    this.tryWrite(() => this.store.appendEvent(this.#record, { at: Date.now(), ...this.clean(event) }));
  }

  /** Takes a message from the parent: into the turn in flight, or else into the next. */
  steer(text: string): void {
    this.log({ type: 'prompt', from: 'parent', text });
    if (!this.deliver?.(text)) this.inbox.push(text);
  }
}
