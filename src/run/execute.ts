// The stages of one run, in order. Each `using` gives its stage's clean-up, which runs however the run ends.

import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentChanges } from '../changes/agent-changes.ts';
import type { Recorder } from '../changes/recorder.ts';
import { maskSessions } from '../child/session-files.ts';
import { withAlternatives } from '../child/tools.ts';
import { debug } from '../common/debug.ts';
import type { Lease, Relay } from '../relay/relay.ts';
import type { Claims } from '../store/claims.ts';
import type { Ending } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { openBriefing, opensWithBaseline } from './briefing.ts';
import { Ceilings } from './ceilings.ts';
import type { Children, Session } from './children.ts';
import { Halt } from './halt.ts';
import { planLaunch } from './launch.ts';
import { openingMessage, termsOf } from './opening.ts';
import { type GateParts, gateFor } from './permissions/gate.ts';
import { askSupervisor } from './permissions/supervisor.ts';
import type { Run } from './run.ts';
import type { Site } from './site/site.ts';
import type { Sites } from './site/sites.ts';
import { condense } from './summary.ts';
import { namedFiles } from './tools/named-files.ts';
import { servedTools } from './tools/served.ts';
import { takeTurn } from './turn.ts';
import type { Baselines } from './verdict/baselines.ts';
import { type ExamineParts, examine } from './verdict/examine.ts';
import { endingOf, work } from './work.ts';

/** Lets the child's first request leave before the copying competes with it. */
const HEAD_START_MS = 40;

export interface ExecuteParts extends GateParts {
  store: Store;
  sites: Sites;
  children: Children;
  claims: Claims;
  baselines: Baselines;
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
function openLease(run: Run, relay: Relay, session: Session, maxSteps: number, recorder: Recorder): Lease & Disposable {
  const meter = () => {
    for (const note of lease.notes) run.note(note);
    const { usage, byModel, tokensPerSecond, switched, provider } = lease;
    const model = switched || provider === 'nim' ? lease.model : undefined;
    run.emit({ type: 'metered', usage: { ...usage }, usageByModel: structuredClone(byModel), tokensPerSecond, model });
  };
  const lease = relay.open(session.token, {
    provider: run.agent.provider,
    model: run.agent.model,
    maxSteps,
    notices: session.notices,
    redact: (text) => withAlternatives(run.redactor.redact(text), session.child.tools),
    // The child asks the model only when its calls have finished. What changes while the model thinks is not its work.
    beforeRequest: async () => recorder.afterCall?.().catch((error) => run.halt(Halt.from(error))),
    // Claude Code looks at a file before it asks for permission, so the copy must be complete by then.
    beforeReply: () => run.turnBegun,
    onProgress: meter,
    onWait: (activity) => run.emit({ type: 'activity', activity }),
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
  const { machine, store, sites, children, baselines } = parts;
  const { agent, record, signal } = run;
  const { repairRounds, summaryTokens } = machine.settings;
  using ceilings = new Ceilings(run, machine.settings);
  run.emit({ type: 'phase', phase: 'running' });
  // Until the next tick, other processes would show it as waiting for a slot.
  run.flush();

  const inPlace = agent.isolation === 'none' && changes.ledger.waiting.length === 0;
  const site = await sites.open(agent, inPlace, record.createdAt);
  const recorder = await sites.recorder(site, { number: record.number, lands }, run.endSignal);
  using _site = occupy(run, site, recorder, changes);
  using _network = site.attend(run, (...question) => askSupervisor(parts, run, ...question));
  if (run.standingAnswer !== undefined) return await verifyOnly(run, { ...parts, site, changes, recorder });

  const launch = await planLaunch(machine, site, agent);
  signal.throwIfAborted();
  const session = await children.checkOut(agent.id, record.number, launch);
  await using _child = attend(run, children, session, site.folders.claudeHome);
  using lease = openLease(run, await machine.relay(), session, ceilings.maxSteps, recorder);
  ceilings.lease = lease;

  // The copy is made while the child starts and the model thinks about its first step.
  const beginTurn = () => recorder.beginTurn().catch((error) => run.halt(Halt.from(error)));
  const opensWithCopy = run.files.length > 0 || opensWithBaseline(run);
  const begun = sleep(opensWithCopy ? 0 : HEAD_START_MS).then(beginTurn);
  await using _begun = { [Symbol.asyncDispose]: () => begun };
  await using baseline = baselines.start(run, site, recorder, changes, begun);
  const firstTurn = [Promise.all([begun, inPlace && baseline?.copied])];
  const [{ first, beforeCall }, contents] = await Promise.all([
    openBriefing(run, site, ceilings, baseline),
    run.files.length > 0 ? begun.then(() => namedFiles(machine, run, site)) : [],
  ]);

  const begin = () => firstTurn.pop() ?? beginTurn();
  const turnParts = {
    site,
    child: session.child,
    notices: session.notices,
    lease,
    gate: gateFor(parts, run, site),
    recorder,
    summaryTokens,
    begin,
    beforeCall,
    serve: servedTools(machine, run, site),
  };
  const messageIds = [record.messageId];
  const steps = {
    turn: (prompt: string) => takeTurn(run, turnParts, site.localise(prompt), messageIds.pop()),
    async examine() {
      // A question about a host would lapse with the run, before the person who is to answer it is back.
      if (parts.isDetached) await run.questions.hold();
      return examine(run, { ...parts, site, changes, recorder, baseline });
    },
    mayGoOn: () => !signal.aborted && ceilings.stepsLeft > 0,
    repairRounds: site.readOnly ? 0 : repairRounds,
  };
  const terms = termsOf(machine.settings, run, site, ceilings.maxSteps);
  const opening = [openingMessage(store, run, site, session), terms, ...contents, ...first];
  const ending = await work(run, steps, opening.join('\n\n'));

  const hasWorked = run.record.changedCount > 0 || changes.ledger.waiting.some((work) => work.run === record.number);
  if (record.number > 1 && !site.readOnly && !hasWorked) run.note('Nothing changed in this run.');
  if (run.record.result !== run.answer && !signal.aborted) await condense(run, session.child, lease, summaryTokens);
  // A time limit that falls on the summary costs only the summary.
  return run.endSignal.aborted && !Halt.from(run.endSignal.reason).reason ? Halt.cancelled().ending : ending;
}

/** Judges the agent's work again, after a merge or for a caller who accepts its edits to the checks. */
async function verifyOnly(run: Run, parts: ExamineParts): Promise<Ending> {
  run.steerable = false;
  run.inbox.length = 0;
  run.emit({ type: 'answered', result: run.standingAnswer ?? '' });
  const { site, recorder, changes, baselines } = parts;
  await recorder.beginTurn();
  await recorder.endTurn();
  const isMerge = run.record.number === 1;
  await using baseline = isMerge ? baselines.start(run, site, recorder, changes, Promise.resolve()) : undefined;
  return endingOf(await examine(run, { ...parts, baseline }));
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
    return run.clean(Halt.from(run.endSignal.reason ?? run.signal.reason).ending);
  } finally {
    run.steerable = false;
  }
}
