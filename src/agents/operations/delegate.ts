import { logFailure } from '../../common/debug.ts';
import { messageOf, Refusal } from '../../common/errors.ts';
import { oneLine } from '../../common/text.ts';
import type { ProfileName } from '../../run/profiles.ts';
import { taskPrompt } from '../../run/prompts.ts';
import type { Assignment } from '../../run/run.ts';
import type { ProviderName } from '../../settings/schema.ts';
import type { AgentRecord, RunRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { acceptVerification, checkRoom, checkSetup, checkText, resolveModel, resolveWorkspace } from '../preflight.ts';
import { type AgentKind, reserveAgent } from '../spare.ts';

type Parts = Uses<'machine' | 'claims' | 'secrets' | 'runner' | 'spare'>;

export interface Task {
  task: string;
  verification: string;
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

async function start(
  parts: Parts,
  task: Task,
  options: TaskOptions,
  kind: AgentKind,
  call: Pick<Assignment, 'inTeam' | 'askedAt'>,
) {
  const { machine, claims, secrets, runner, spare } = parts;
  checkText('task', task.task, LIMITS.task, options.context);
  const command = await acceptVerification(machine, kind.workspace, task.verification);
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
    runs: 0,
  };
  const prompt = taskPrompt({ ...options, task: task.task });
  const run = runner.start(agent, release, { prompt, command, redactor, ...call, editsChecks: !!options.edits_checks });
  // Starting a spare would slow the runs in flight.
  run.done.then(() => runner.live.size === 0 && spare?.prepare(kind)).catch(logFailure('starting a spare'));
  return run.record;
}

/** Starts a new agent on one task. */
export async function delegate(parts: Parts, request: Task & TaskOptions): Promise<RunRecord> {
  return start(parts, request, request, await kindOf(parts, request, 1), { inTeam: false, askedAt: Date.now() });
}

/** Starts an agent for each task, in order. A task that is refused costs the others nothing. */
export async function delegateParallel(parts: Parts, request: { tasks: Task[] } & TaskOptions) {
  const kind = await kindOf(parts, request, request.tasks.length);
  const call = { inTeam: true, askedAt: Date.now() };
  const started: (RunRecord | Refused)[] = [];
  for (const task of request.tasks) {
    const refused = (error: unknown) => ({ name: task.name && oneLine(task.name, 60), refused: messageOf(error) });
    started.push(await start(parts, task, request, kind, call).catch(refused));
  }
  const [first] = started;
  if (first && 'refused' in first && started.every((entry) => 'refused' in entry)) {
    throw new Refusal(`No task could start. The first: ${first.refused}`);
  }
  return started;
}
