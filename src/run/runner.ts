import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { AgentChanges } from '../changes/agent-changes.ts';
import type { Projects } from '../changes/projects.ts';
import { logFailure } from '../common/debug.ts';
import { attempt } from '../common/files.ts';
import { noUsage } from '../relay/usage.ts';
import type { AgentRecord, Ending, RunRecord } from '../store/records.ts';
import { type ExecuteParts, execute } from './execute.ts';
import { Halt } from './halt.ts';
import { land } from './land.ts';
import { RunQueue } from './queue.ts';
import { type Assignment, Run } from './run.ts';
import { errorOf } from './state.ts';

const TICK_MS = 200;

function firstRecord(
  agent: AgentRecord,
  owner: string,
  { command, editsChecks, redactor, askedAt }: Assignment,
): RunRecord {
  return {
    agentId: agent.id,
    number: agent.runs,
    owner,
    state: 'working',
    phase: 'queued',
    createdAt: askedAt,
    activeAt: askedAt,
    messageId: randomUUID(),
    command: redactor.redact(command),
    editsChecks,
    changedFiles: [],
    changedCount: 0,
    checksChanged: [],
    usage: noUsage(),
    usageByModel: {},
    denied: 0,
    notes: [],
  };
}

/** The runs that this process drives: it queues them, executes them, lands their work and stores how they ended. */
export class Runner {
  /** By agent id: an agent has one run at a time. */
  readonly live = new Map<string, Run>();
  /** Finished runs that the disk would not take, by run id. */
  readonly unsaved = new Map<string, RunRecord>();
  /** Emits a run's id, with its record, whenever that changes. */
  readonly events = new EventEmitter<Record<string, [RunRecord]>>().setMaxListeners(0);
  readonly #queue: RunQueue;
  readonly #tick = setInterval(() => this.#onTick(), TICK_MS).unref();
  #closing = false;

  constructor(
    private readonly parts: ExecuteParts,
    private readonly projects: Projects,
  ) {
    this.#queue = new RunQueue(parts.machine.settings.maxAgents);
  }

  /** Stores an agent's next run and queues it. The run takes over the agent's claim, also when this throws. */
  start(previous: AgentRecord, release: () => void, assignment: Assignment): Run {
    const { store } = this.parts;
    const agent = { ...previous, runs: previous.runs + 1 };
    const record = firstRecord(agent, this.parts.claims.self, assignment);
    const run = new Run(agent, record, assignment, store, () => this.events.emit(run.id, run.record));
    try {
      if (this.#closing) throw new Error('The server is shutting down.');
      const changes = this.projects.changesOf(agent);
      // Work that waits for an apply keeps the agent's later work waiting with it.
      const lands =
        agent.isolation === 'auto' && !assignment.inTeam && changes.ledger.waiting.every((work) => work.lands);
      store.saveRun(record);
      run.steer(assignment.prompt);
      // A new agent's record goes last, so that no agent is ever without a run.
      if (agent.runs === 1) store.saveAgent(agent);
      this.live.set(agent.id, run);
      run.done = this.#drive(run, changes, lands, release);
      return run;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Records the runs in flight as interrupted. */
  async close(): Promise<void> {
    this.#closing = true;
    clearInterval(this.#tick);
    const runs = [...this.live.values()];
    for (const run of runs) run.halt(Halt.interrupted());
    await Promise.all(runs.map((run) => run.done));
  }

  async #drive(run: Run, changes: AgentChanges, lands: boolean, releaseAgent: () => void): Promise<void> {
    const leaveQueue = await this.#queue.admit(run.signal).catch(() => undefined);
    const ending = leaveQueue ? await execute(run, this.parts, changes, lands) : Halt.from(run.signal.reason).ending;
    if (run.inbox.length > 0 && run.record.usage.steps > 0) {
      run.note('The run stopped before the child got your last message. Send it again.');
    }
    for (const event of await land(this.parts.claims, changes, run.record.number)) run.emit(run.clean(event));
    this.#finish(
      run,
      ending,
      attempt(() => changes.ledger.open && true),
      releaseAgent,
    );
    leaveQueue?.();
  }

  /** The agent is released in the same step as the final record appears, so that a follow-up finds it free. */
  #finish(run: Run, ending: Ending, isUnrecorded: boolean | undefined, releaseAgent: () => void): void {
    const { store, children } = this.parts;
    run.log({ type: 'end', state: ending.state, error: errorOf(ending), text: run.answer });
    run.emit({ type: 'ended', ending, isUnrecorded });
    run.tryWrite(() => store.logUsage(run.record));
    if (!run.flush()) this.unsaved.set(run.id, run.record);
    this.live.delete(run.agent.id);
    run.tryWrite(releaseAgent);
    children.checkIn(run.agent.id, run.record.number);
  }

  /** Other processes see progress through the records, leave answers, and cancel an agent by closing it. */
  #onTick(): void {
    const { store, children, machine } = this.parts;
    for (const [agentId, run] of this.live) {
      run.questions.collect();
      run.flush();
      if (store.isClosed(agentId)) run.halt(Halt.cancelled());
    }
    for (const agentId of children.idleAgents) if (store.isClosed(agentId)) void children.release(agentId);
    const usesPlan = [...this.live.values()].some((run) => run.agent.provider === 'glm' && !run.questions.isHolding);
    const relay = usesPlan ? machine.relay.peek() : undefined;
    relay?.then(({ plan }) => (plan.isLikely ? plan.refresh() : undefined), logFailure('starting the relay'));
  }
}
