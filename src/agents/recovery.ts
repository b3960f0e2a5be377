import { existsSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentChanges } from '../changes/agent-changes.ts';
import type { Copies } from '../changes/copy/copies.ts';
import { CopyRecorder } from '../changes/copy/copy-recorder.ts';
import { combine } from '../changes/edits.ts';
import { migrate } from '../changes/format-1.ts';
import { InPlaceRecorder } from '../changes/in-place-recorder.ts';
import type { Projects } from '../changes/projects.ts';
import { debug, logFailure } from '../common/debug.ts';
import { Refusal } from '../common/errors.ts';
import { attempt } from '../common/files.ts';
import { endProcessesOf } from '../process/processes.ts';
import { Halt } from '../run/halt.ts';
import { land } from '../run/land.ts';
import type { Runner } from '../run/runner.ts';
import { advance, errorOf, type RunEvent } from '../run/state.ts';
import { changedEvent } from '../run/turn.ts';
import { type Claims, HEARTBEAT_MS, keepTrying, type Release } from '../store/claims.ts';
import { DamagedRecord } from '../store/files.ts';
import { runIdOf } from '../store/ids.ts';
import type { AgentRecord, RunKey, RunRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import type { Trash } from '../store/trash.ts';

/** How long to wait for another process that is closing the same run. */
const PATIENCE_MS = 10_000;

interface RecoveryParts {
  store: Store;
  claims: Claims;
  trash: Trash;
  projects: Projects;
  copies: Copies;
  runner: Pick<Runner, 'live' | 'unsaved'>;
}

/** Gives runs and agents as they stand, after finishing what a dead process or a full disk left undone. */
export class Recovery {
  constructor(private readonly parts: RecoveryParts) {}

  /** A run, whichever process drives it. One that nobody drives any more is closed first. */
  async currentRun(key: RunKey): Promise<RunRecord> {
    const { claims, store, runner } = this.parts;
    const latest = () => runner.unsaved.get(runIdOf(key)) ?? store.run(key);
    if (!runner.live.has(key.agentId)) await this.#migrate(key.agentId).catch(logFailure('migrating'));
    for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(5 + Math.random() * 20)) {
      const live = runner.live.get(key.agentId)?.record;
      if (live?.number === key.number) return live;
      const run = latest();
      const isClosed = run.state !== 'working' && !run.isUnrecorded && !runner.unsaved.has(runIdOf(key));
      if (isClosed || claims.driverOf(key.agentId) === run.owner || Date.now() > deadline) return run;

      // A run that has ended is worth reporting as it is, even on a disk that takes no claim.
      const take = () => claims.takeAgent(key.agentId);
      const release = run.state === 'working' ? take() : attempt(take);
      if (!release && run.state !== 'working') return run;
      if (!release) continue;
      using _ = release;
      return await this.#close(latest());
    }
  }

  /**
   * Takes the claim on an agent that has no run in flight, and gives its record as it then stands.
   * It refuses while the agent has changes that are not on record, since going on would lose track of them.
   */
  async holdIdleAgent(
    id: string,
    { evenIfUnrecorded = false } = {},
  ): Promise<{ agent: AgentRecord; release: Release }> {
    const { store, claims, runner } = this.parts;
    const { id: agentId, runs } = store.agent(id);
    const latest = { agentId, number: runs };
    const where = runner.live.has(agentId) ? '' : ' in another server or CLI process';
    const busy = new Refusal(
      `Agent ${agentId} is busy${where}. Wait for run ${runIdOf(latest)} with glm_await, or cancel it.`,
    );
    const run = await this.currentRun(latest).catch((error) => {
      if (!(error instanceof DamagedRecord)) throw error;
    });
    const release = run?.state !== 'working' && (await keepTrying(() => claims.takeAgent(agentId), 200));
    if (!release) throw busy;
    try {
      const agent = store.agent(agentId);
      if (agent.runs !== runs) throw busy;
      if (evenIfUnrecorded) return { agent, release };
      if (agent.format !== 1 && !store.ledger(agentId).open && !runner.unsaved.has(runIdOf(latest)))
        return { agent, release };
      throw new Refusal(
        `What run ${runIdOf(latest)} changed could not be recorded. Free some disk space, check that ${agent.workspace} exists, and try again.`,
      );
    } catch (error) {
      release();
      throw error;
    }
  }

  /** Cleans up after processes that died: ends what they started, closes their runs, and drops their spares and copies. */
  async sweep(): Promise<void> {
    const { claims, store, trash, copies } = this.parts;
    const { layout } = store;
    const dead = claims.all().filter((claim) => !claims.isLive(claim));
    await Promise.all(
      [...new Set(dead.map((claim) => claim.owner))].map((owner) => endProcessesOf(owner, layout.processes)),
    );
    const close = async (agentId: string) => {
      if (!existsSync(layout.agent(agentId).record)) return trash.add(layout.agent(agentId).folder);
      await this.currentRun({ agentId, number: store.agent(agentId).runs });
    };
    // A record that cannot be read is reported to whoever asks for it.
    await Promise.allSettled(dead.filter((claim) => claim.kind === 'agent').map((claim) => close(claim.agentId)));
    for (const claim of dead) rmSync(claim.file, { force: true });
    copies.releaseAbandoned();
  }

  /** What the watchdog runs when `owner` has died. */
  async reap(owner: string): Promise<void> {
    await endProcessesOf(owner, this.parts.store.layout.processes);
    await this.sweep();
  }

  async #migrate(agentId: string): Promise<void> {
    const { store, claims, projects, trash } = this.parts;
    const release = store.agent(agentId).format === 1 && claims.takeAgent(agentId);
    if (!release) return;
    using _ = release;
    const agent = store.agent(agentId);
    if (agent.format === 1) await migrate({ store, projects, trash }, agent);
  }

  /** Completes the record of a run that nobody drives. The caller holds the agent. */
  async #close(run: RunRecord): Promise<RunRecord> {
    const { store, claims, projects, runner } = this.parts;
    const wasCutOff = run.state === 'working';
    // An owner that is still running has given the run up because the disk refused its record.
    if (wasCutOff && !claims.isRunning(run.owner)) await endProcessesOf(run.owner, store.layout.processes);
    const recover = async () => {
      const changes = projects.changesOf(store.agent(run.agentId));
      return [...(await this.#record(run, changes)), ...(await land(claims, changes, run.number))];
    };
    const recovered = await recover().catch(logFailure(`recording ${runIdOf(run)}`));
    const { ending } = store.isClosed(run.agentId) ? Halt.cancelled() : Halt.interrupted();
    const events: RunEvent[] = [{ type: 'ended', ending, isUnrecorded: !recovered || undefined }, ...(recovered ?? [])];
    const closed = events.reduce(advance, run);
    try {
      if (wasCutOff || recovered || runner.unsaved.has(runIdOf(run))) store.saveRun(closed);
      runner.unsaved.delete(runIdOf(run));
      if (wasCutOff) {
        const end = { type: 'end', state: ending.state, error: errorOf(ending), text: run.result ?? '' } as const;
        store.appendEvent(run, { at: run.activeAt, ...end });
        store.logUsage(closed);
      }
    } catch (error) {
      debug(`storing ${runIdOf(run)}`, error);
      runner.unsaved.set(runIdOf(run), closed);
    }
    return closed;
  }

  /** Records what the run's last turn changed, if that is still open. */
  async #record(run: RunRecord, changes: AgentChanges): Promise<RunEvent[]> {
    const { claims, projects, copies } = this.parts;
    const { open } = changes.ledger;
    const notes: string[] = [];
    if (open?.copy) {
      const copy = copies.open(open.copy, await projects.open(changes.agent.workspace));
      const recorder = copy && new CopyRecorder(changes, copy, { number: open.run, lands: open.lands });
      await recorder?.endTurn();
      notes.push(
        ...(recorder?.recorded.notes ?? ["The agent's copy was deleted before its last changes were recorded."]),
      );
      changes.update(() => ({ open: undefined }));
    } else if (open) {
      const beats = claims.all().filter((claim) => claim.owner === run.owner && !claims.isLive(claim));
      const aliveUntil = Math.max(run.activeAt, ...beats.map((claim) => claims.lastSeen(claim))) + 2 * HEARTBEAT_MS;
      const project = await projects.open(changes.agent.workspace);
      await new InPlaceRecorder(changes, project, claims, open.run).recover(aliveUntil);
    }
    const { waiting, landed } = changes.ledger;
    const work = waiting.find((step) => step.run === run.number && !step.isCarried);
    const changed = combine(work ? [work] : landed.filter((step) => step.run === run.number));
    return [
      changedEvent({ changes: changed, large: work?.large ?? [] }),
      ...notes.map((text) => ({ type: 'noted' as const, text })),
    ];
  }
}
