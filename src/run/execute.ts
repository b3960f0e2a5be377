// The stages of one run, in order. Each `using` gives its stage's clean-up, which runs however the run ends.
import { existsSync } from 'node:fs';
import type { AgentChanges } from '../changes/agent-changes.ts';
import type { Recorder } from '../changes/recorder.ts';
import { maskSessions } from '../child/session-files.ts';
import { debug } from '../common/debug.ts';
import type { Lease, Relay } from '../relay/relay.ts';
import type { Ending } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import type { Children, Session } from './children.ts';
import { examine } from './examine.ts';
import { type GateParts, gateFor } from './gate.ts';
import { Halt } from './halt.ts';
import { planLaunch } from './launch.ts';
import { openingMessage } from './opening.ts';
import type { Run } from './run.ts';
import type { Site } from './site.ts';
import type { Sites } from './sites.ts';
import { condense } from './summary.ts';
import { takeTurn } from './turn.ts';
import { verifyAndRepair } from './work.ts';

export interface ExecuteParts extends GateParts {
  store: Store;
  sites: Sites;
  children: Children;
}

function limitTime(run: Run, timeoutMs: number): Disposable {
  const message = `The run reached its limit of ${timeoutMs / 1000} s, which GSA_RUN_TIMEOUT sets.`;
  const timer = setTimeout(() => run.halt(new Halt('timeout', message)), timeoutMs);
  return { [Symbol.dispose]: () => clearTimeout(timer) };
}

/** Afterwards, says what stayed behind and clears the copy of what must not lie there. */
function occupy(run: Run, site: Site, recorder: Recorder, changes: AgentChanges): Disposable {
  run.emit({ type: 'placed', cwd: site.cwd });
  if (site.sandbox.problem) run.note(`No sandbox, only the guard: ${site.sandbox.problem}`);
  return {
    [Symbol.dispose]() {
      for (const note of recorder.recorded.notes) run.note(note);
      run.tryWrite(() => changes.ledger.open || site.copy?.putAway());
    },
  };
}

/** A halt stops the child at once. Afterwards, secrets are masked in what Claude Code has saved. */
function attend(run: Run, children: Children, session: Session, claudeHome: string): AsyncDisposable {
  const stop = () => children.stop(run.agent.id);
  run.signal.addEventListener('abort', stop);
  return {
    async [Symbol.asyncDispose]() {
      run.signal.removeEventListener('abort', stop);
      const { redactor } = run;
      if (run.sawSecrets) session.afterStop = () => run.tryWrite(() => maskSessions(claudeHome, redactor.mask));
      if (run.signal.aborted) await stop();
      session.afterStop?.();
    },
  };
}

/** Opens the relay to the child for this run, and meters what it uses. */
function openLease(run: Run, relay: Relay, token: string, maxSteps: number, recorder: Recorder): Lease & Disposable {
  const meter = () => {
    for (const note of lease.notes) run.note(note);
    const { usage, byModel, tokensPerSecond, switched, provider } = lease;
    const model = switched || provider === 'nim' ? lease.model : undefined;
    run.emit({ type: 'metered', usage: { ...usage }, usageByModel: structuredClone(byModel), tokensPerSecond, model });
  };
  const lease = relay.open(token, {
    provider: run.agent.provider,
    model: run.agent.model,
    maxSteps,
    redact: (text) => run.redactor.redact(text),
    // The child asks the model only when its calls have finished. What changes while the model thinks is not its work.
    beforeRequest: async () => recorder.afterCall?.().catch((error) => run.halt(Halt.from(error))),
    // Claude Code tries an edit on the file before it asks for permission, so the copy must be complete by then.
    beforeReply: () => run.turnBegun,
    onProgress: meter,
  });
  run.signal.addEventListener('abort', () => lease.close());
  return Object.assign(lease, {
    [Symbol.dispose]() {
      lease.close();
      meter();
    },
  });
}

async function perform(run: Run, parts: ExecuteParts, changes: AgentChanges, lands: boolean): Promise<Ending> {
  const { machine, store, sites, children } = parts;
  const { agent, record, signal } = run;
  const { runTimeoutMs, repairRounds, summaryTokens } = machine.settings;
  const maxSteps = agent.maxSteps ?? machine.settings.maxSteps;
  using _limit = limitTime(run, runTimeoutMs);
  run.emit({ type: 'phase', phase: 'running' });

  const site = await sites.open(
    agent,
    agent.isolation === 'none' && changes.ledger.waiting.length === 0,
    record.createdAt,
  );
  const recorder = await sites.recorder(site, { number: record.number, lands }, signal);
  using _site = occupy(run, site, recorder, changes);

  const launch = await planLaunch(machine, site, agent);
  signal.throwIfAborted();
  const session = await children.checkOut(agent.id, record.number, launch);
  await using _child = attend(run, children, session, site.folders.claudeHome);
  using lease = openLease(run, await machine.relay(), session.token, maxSteps, recorder);

  const turnParts = { site, child: session.child, lease, gate: gateFor(parts, run, site), recorder, summaryTokens };
  await takeTurn(run, turnParts, openingMessage(store, run, site, session), record.messageId);
  const ending = await verifyAndRepair(run, {
    turn: (prompt) => takeTurn(run, turnParts, site.localise(prompt)),
    examine: () => examine(run, { machine, store, sites, site, changes, recorder }),
    mayRepair: (rounds) => !site.readOnly && rounds < repairRounds && lease.usage.steps < maxSteps,
  });

  if (run.record.result !== run.answer) await condense(run, session.child, lease, summaryTokens);
  // A time limit that falls on the summary costs only the summary.
  return signal.aborted && !Halt.from(signal.reason).reason ? Halt.cancelled().ending : ending;
}

/** Has the child do the work, and gives how that ended. Never rejects: whatever goes wrong becomes the ending. */
export async function execute(run: Run, parts: ExecuteParts, changes: AgentChanges, lands: boolean): Promise<Ending> {
  try {
    return await perform(run, parts, changes, lands);
  } catch (error) {
    debug(`run ${run.id} stopped`, error);
    const { workspace } = run.agent;
    const gone = `The workspace ${workspace} was moved or deleted. Put it back to go on.`;
    run.halt(Halt.from(existsSync(workspace) ? error : gone));
    await parts.children.stop(run.agent.id);
    return run.clean(Halt.from(run.signal.reason).ending);
  } finally {
    run.steerable = false;
  }
}
