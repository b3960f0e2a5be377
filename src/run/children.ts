import { nanoid } from 'nanoid';
import type { Child } from '../child/child.ts';
import type { Store } from '../store/store.ts';
import type { Launch } from './launch.ts';

/** A living child, with what is known about it. */
export interface Session {
  child: Child;
  fingerprint: string;
  /** Opens the relay for this child alone, and only while it has a run. */
  token: string;
  /** Whether it has had a message of an earlier run. */
  remembers(messageId: string): boolean;
  /** The number of the run that may use it. Another process may have driven the agent since it went idle. */
  forRun: number;
  /** What it has been told along with tool results. A later run repeats that, or the provider's cache would miss. */
  notices: Map<string, string>;
  /** Called once it has stopped, when Claude Code has written its last. */
  afterStop?(): void;
}

/** The children that are alive: at work, or idle until a follow-up. */
export class Children {
  readonly #sessions = new Map<string, Session>();
  /** The longest idle comes first. */
  readonly #idle = new Map<string, NodeJS.Timeout>();
  readonly #stopping = new Map<string, Promise<void>>();

  /** `onReleased` is told of an agent that is not expected back soon. */
  constructor(
    private readonly store: Store,
    private readonly limits: { idleTimeoutMs: number; mostIdle: number },
    private readonly onReleased: (agentId: string) => void,
  ) {}

  get idleAgents(): string[] {
    return [...this.#idle.keys()];
  }

  /** The agent's child if it still fits `launch`, else a new one that resumes the conversation. */
  async checkOut(agentId: string, forRun: number, launch: Launch): Promise<Session> {
    this.#wake(agentId);
    const kept = this.#sessions.get(agentId);
    if (kept?.child.alive && kept.forRun === forRun && kept.fingerprint === launch.fingerprint) return kept;

    await this.stop(agentId);
    const token = `gsa-${nanoid(32)}`;
    const messageIds = [...this.store.runsBackwards(agentId, forRun - 1)].map((run) => run.messageId);
    const session = {
      ...launch.start(token, messageIds),
      token,
      fingerprint: launch.fingerprint,
      forRun,
      notices: new Map(),
    };
    this.#sessions.set(agentId, session);
    return session;
  }

  /** Keeps the agent's child, if it still has one, for the run after `number`. */
  checkIn(agentId: string, number: number): void {
    const session = this.#sessions.get(agentId);
    if (session?.forRun === number) Object.assign(session, { forRun: number + 1, remembers: () => true });
    this.#wake(agentId);
    this.#idle.set(agentId, setTimeout(() => this.release(agentId), this.limits.idleTimeoutMs).unref());
    for (const oldest of this.idleAgents.slice(0, -this.limits.mostIdle)) void this.release(oldest);
  }

  /** Resolves when the agent's child and all that it started are gone. */
  async stop(agentId: string): Promise<void> {
    const session = this.#sessions.get(agentId);
    if (session) {
      this.#sessions.delete(agentId);
      const stopped = session.child.stop().then(() => {
        this.#stopping.delete(agentId);
        session.afterStop?.();
      });
      this.#stopping.set(agentId, stopped);
    }
    await this.#stopping.get(agentId);
  }

  async release(agentId: string): Promise<void> {
    this.#wake(agentId);
    await this.stop(agentId);
    if (!this.#idle.has(agentId)) this.onReleased(agentId);
  }

  async releaseAll(): Promise<void> {
    const agents = new Set([...this.#sessions.keys(), ...this.#stopping.keys(), ...this.idleAgents]);
    await Promise.all([...agents].map((agentId) => this.release(agentId)));
  }

  #wake(agentId: string): void {
    clearTimeout(this.#idle.get(agentId));
    this.#idle.delete(agentId);
  }
}
