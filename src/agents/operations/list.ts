import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../common/errors.ts';
import { attempt } from '../../common/files.ts';
import { isInside } from '../../common/paths.ts';
import { sumUsage } from '../../relay/usage.ts';
import { finishReasonOf } from '../../run/state.ts';
import { runIdOf } from '../../store/ids.ts';
import type { Ledger } from '../../store/ledger.ts';
import type { AgentRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';
import { resolveWorkspace, setupProblems } from '../preflight.ts';
import { phaseOf, usageReport } from '../reports/run-report.ts';

const USUAL_COUNT = 15;
const REPORTED_DAMAGE = 3;
/** Records that are read before a call gets its turn. */
const READ_AT_ONCE = 100;

async function setupOf({ machine, store }: Uses<'machine' | 'store'>, workspace: string, damage: string[]) {
  const { settings } = machine;
  const [problems, sandbox, relay] = await Promise.all([setupProblems(machine), machine.sandbox(), machine.relay()]);
  // For the next call, and after this reply is out.
  setImmediate(() => relay.plan.refresh());
  let handoff: string | undefined;
  try {
    handoff = store.handoff(workspace)?.text;
  } catch (error) {
    damage.unshift(messageOf(error));
  }
  const warnings = [
    settings.sandbox === 'auto' && sandbox.problem && `No sandbox, only the guard: ${sandbox.problem}`,
    relay.blocked(settings.provider),
  ];
  return {
    ready: problems.length === 0,
    problems,
    warnings: [...warnings.flatMap((warning) => warning || []), ...damage.slice(0, REPORTED_DAMAGE)],
    workspace,
    provider: settings.provider,
    model: settings.providers[settings.provider].models.join(','),
    sandbox: sandbox.kind,
    plan: relay.plan.read(),
    handoff,
  };
}

function ago(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 120) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} hours ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/** What became of the agent's latest changes. */
function fateOf({ waiting, landed, undone, discarded }: Ledger) {
  if (waiting.length > 0) return 'waiting';
  if (undone && undone.run >= (discarded ?? 0)) return 'undone';
  if (discarded && landed.every(({ run }) => run < discarded)) return 'discarded';
  return landed.length > 0 ? 'landed' : undefined;
}

async function entryOf({ store, recovery }: Uses<'store' | 'recovery'>, agent: AgentRecord, workspace: string) {
  const latest = await recovery.currentRun({ agentId: agent.id, number: agent.runs });
  const runs = [...store.runsBackwards(agent.id, agent.runs - 1), latest];
  const ledger = store.ledger(agent.id);
  return {
    agent_id: agent.id,
    name: agent.name,
    task: agent.name ? undefined : agent.title,
    run_id: runIdOf(latest),
    state: latest.state,
    phase: phaseOf(latest),
    finish_reason: finishReasonOf(latest),
    when: ago(latest.state === 'working' ? latest.createdAt : latest.activeAt),
    workspace: agent.workspace === workspace ? undefined : agent.workspace,
    changes: fateOf(ledger) ?? (ledger.mergedInto && fateOf(store.ledger(ledger.mergedInto))),
    closed: store.isClosed(agent.id) || undefined,
    usage: usageReport(sumUsage(runs.map((run) => run.usage))),
  };
}

/**
 * Does ahead of time what makes a server's first list slow: trying the sandbox, asking claude for its version, and
 * finding out which agents are this workspace's. It starts nothing for a session root that was never used.
 */
export async function prepareList({ settings, store, machine }: Uses<'settings' | 'store' | 'machine'>): Promise<void> {
  const recent = store.recentAgents();
  if (recent.length === 0) return;
  await Promise.all([setupProblems(machine), machine.sandbox(), machine.relay()]);
  let found = 0;
  for (const [at, { id }] of recent.entries()) {
    if (attempt(() => store.belongsTo(id, (place) => isInside(settings.workspace, place)))) found++;
    if (found > USUAL_COUNT) break;
    if (at % READ_AT_ONCE === 0) await nextTurn();
  }
}

export type Listing = Awaited<ReturnType<typeof list>>;

/** The set-up, and the recent agents that worked in a workspace or were started from it. `all` takes every workspace. */
export async function list(
  parts: Uses<'settings' | 'store' | 'machine' | 'recovery'>,
  options: { workspace?: string; limit?: number; all?: boolean },
) {
  const { store, settings } = parts;
  const { limit = USUAL_COUNT } = options;
  const workspace = options.workspace ? resolveWorkspace(settings, options.workspace) : settings.workspace;
  const agents = [];
  const damage: string[] = [];
  let more: true | undefined;

  for (const { id } of store.recentAgents()) {
    try {
      if (!options.all && !store.belongsTo(id, (place) => isInside(workspace, place))) continue;
      if (agents.length === limit) {
        more = true;
        break;
      }
      agents.push(await entryOf(parts, store.agent(id), workspace));
    } catch (error) {
      damage.push(messageOf(error));
    }
  }
  return { setup: await setupOf(parts, workspace, damage), agents, more };
}
