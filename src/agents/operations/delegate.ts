import { setTimeout as sleep } from 'node:timers/promises';
import { logFailure } from '../../common/debug.ts';
import { messageOf, Refusal } from '../../common/errors.ts';
import { oneLine } from '../../common/text.ts';
import { isReadOnly, type ProfileName } from '../../run/profiles.ts';
import { taskPrompt } from '../../run/prompts.ts';
import type { Assignment } from '../../run/run.ts';
import type { ProviderName } from '../../settings/schema.ts';
import type { AgentRecord, RunRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import {
  acceptVerification,
  checkPathSizes,
  checkRoom,
  checkSetup,
  checkText,
  resolveModel,
  resolveWorkspace,
} from '../preflight.ts';
import { baseNotice, type OthersWork, share, workNotice, workOf } from '../review.ts';
import { type AgentKind, reserveAgent } from '../spare.ts';
import type { MergeParts } from '../team/merge.ts';
import { startTeam } from '../team/teams.ts';

type Parts = MergeParts & Uses<'machine' | 'spare' | 'merges'>;

const SPARE_DELAY_MS = 5;

export interface Task {
  task: string;
  /** A read-only agent needs none. */
  verification?: string;
  name?: string;
}

export interface TaskOptions {
  workspace?: string;
  context?: string;
  files?: string[];
  profile?: ProfileName;
  provider?: ProviderName;
  model?: string;
  max_steps?: number;
  isolation?: AgentRecord['isolation'];
  edits_checks?: boolean;
  base?: string;
  changes_of?: string;
}

/** What the tasks of one call share. */
interface Call extends Pick<Assignment, 'inTeam' | 'askedAt'> {
  kind: AgentKind;
  /** The diffs that were asked for. */
  notices: string[];
  /** Work that the agents' copies get, as the workspace lacks it. */
  shared?: OthersWork;
  /** The verification of each agent so far, when their work is to be merged. */
  team?: Map<string, string>;
}

/** A task of a parallel call that could not start. */
export interface Refused {
  name?: string;
  refused: string;
}

async function kindOf({ machine, runner }: Parts, options: TaskOptions, runs: number): Promise<AgentKind> {
  const { settings } = machine;
  const { provider = settings.provider, profile = 'general', isolation = settings.isolation } = options;
  await checkSetup(machine, provider);
  checkRoom(runner, runs);
  const workspace = resolveWorkspace(settings, options.workspace);
  return { workspace, provider, profile, isolation, model: resolveModel(settings, options.model) };
}

async function prepare(parts: Parts, options: TaskOptions, runs: number, inTeam: boolean): Promise<Call> {
  checkPathSizes('files', options.files);
  checkPathSizes('base', [options.base]);
  const work = options.changes_of?.trim() ? await workOf(parts, options.changes_of) : undefined;
  const theirs = work?.changes.agent;
  const kind = await kindOf(parts, { ...options, workspace: theirs?.workspace ?? options.workspace }, runs);
  const base = options.base?.trim();
  const notices = [base && (await baseNotice(parts, kind.workspace, base)), work && (await workNotice(parts, work))];
  const shared = work?.unapplied.edits.length ? work : undefined;
  // Unapplied work can be seen only in a copy.
  if (shared && kind.isolation === 'none') kind.isolation = 'auto';
  return { kind, notices: notices.flatMap((notice) => notice || []), shared, inTeam, askedAt: Date.now() };
}

async function start(parts: Parts, task: Task, options: TaskOptions, { kind, notices, shared, team, ...call }: Call) {
  const { machine, claims, secrets, runner, spare } = parts;
  checkText('task', task.task, LIMITS.task, options.context);
  const readOnly = isReadOnly(machine.settings, kind.profile);
  if (!readOnly && task.verification === undefined) {
    throw new Refusal(
      'verification is required, unless profile is researcher or reviewer. Pass a command such as `npm test`.',
    );
  }
  const given = readOnly && !task.verification?.trim() ? 'true' : (task.verification ?? '');
  const command = await acceptVerification(machine, kind.workspace, given);
  const redactor = await secrets.forWorkspace(kind.workspace);
  const { id, release } = (await spare?.take(kind)) ?? reserveAgent(claims);

  const agent: AgentRecord = {
    ...kind,
    id,
    name: task.name && oneLine(redactor.redact(task.name), 60),
    title: oneLine(redactor.redact(task.task), 80),
    createdAt: Date.now(),
    origin: machine.settings.workspace,
    maxSteps: options.max_steps,
    team: team && ([...team.keys()][0] ?? id),
    runs: 0,
  };
  try {
    if (shared) await share(shared, parts.projects.changesOf(agent), readOnly);
  } catch (error) {
    release();
    throw error;
  }
  const prompt = [taskPrompt({ ...options, task: task.task }), ...notices].join('\n\n');
  const asked = { prompt, command, files: options.files, editsChecks: !!options.edits_checks };
  const run = runner.start(agent, release, { ...asked, redactor, ...call });
  team?.set(id, command);
  // Starting a spare would slow the runs in flight, and the reply to this one.
  run.done
    .then(() => sleep(SPARE_DELAY_MS, undefined, { ref: false }))
    .then(() => runner.live.size === 0 && spare?.prepare(kind))
    .catch(logFailure('starting a spare'));
  return run.record;
}

/** Starts a new agent on one task. */
export async function delegate(parts: Parts, request: Task & TaskOptions): Promise<RunRecord> {
  return start(parts, request, request, await prepare(parts, request, 1, false));
}

/** Starts an agent for each task, in order. A task that is refused costs the others nothing. */
export async function delegateParallel(parts: Parts, request: { tasks: Task[]; apply?: boolean } & TaskOptions) {
  const call = await prepare(parts, request, request.tasks.length, true);
  if (request.apply && call.kind.isolation === 'none')
    throw new Refusal('apply merges work from private copies. Leave it out, or pass isolation: "auto".');
  if (request.apply && !isReadOnly(parts.settings, call.kind.profile)) call.team = new Map();
  const started: (RunRecord | Refused)[] = [];
  for (const task of request.tasks) {
    const refused = (error: unknown) => ({ name: task.name && oneLine(task.name, 60), refused: messageOf(error) });
    started.push(await start(parts, task, request, call).catch(refused));
  }
  const [first] = started;
  if (first && 'refused' in first && started.every((entry) => 'refused' in entry)) {
    throw new Refusal(`No task could start. The first: ${first.refused}`);
  }
  const leftOut = started.flatMap((entry, index) =>
    'refused' in entry ? `${entry.name ?? `task ${index + 1}`}: not started` : [],
  );
  if (call.team) startTeam(parts, call.team, leftOut);
  return started;
}
