import path from 'node:path';
import { findGit } from '../changes/projects.ts';
import { checkClaude } from '../child/binary.ts';
import { messageOf, Refusal } from '../common/errors.ts';
import { statOf } from '../common/files.ts';
import { isInside, realPath, typedPath } from '../common/paths.ts';
import { pathFolders } from '../common/programs.ts';
import { CREDENTIAL_STORES } from '../common/protected-paths.ts';
import { oneLine } from '../common/text.ts';
import { loadDenyRules } from '../denials/settings.ts';
import { judge } from '../guard/judge.ts';
import { upstreamName } from '../relay/messages.ts';
import type { Runner } from '../run/runner.ts';
import type { Machine } from '../run/site/machine.ts';
import { Site } from '../run/site/site.ts';
import { sandboxRefusal } from '../sandbox/sandbox.ts';
import type { ProviderName } from '../settings/schema.ts';
import type { Settings } from '../settings/settings.ts';
import { LIMITS } from './limits.ts';

// Each check throws a Refusal, before a run costs anything.

export function checkSettings({ problems }: Settings): void {
  if (problems.length > 0) throw new Refusal(problems.join(' '));
}

export function checkKey({ providers }: Settings, provider: ProviderName): void {
  if (providers[provider].ready) return;
  const other = provider === 'glm' && !providers.nim.ready ? ', or NVIDIA_API_KEY for NVIDIA NIM,' : '';
  throw new Refusal(
    `No API key for provider ${provider}. Set ${providers[provider].keyVariable}${other} in the server's environment and restart it.`,
  );
}

export async function checkSandbox(machine: Machine): Promise<void> {
  if (machine.settings.sandbox === 'auto') return;
  const { problem } = await machine.sandbox();
  if (problem) throw sandboxRefusal(problem);
}

/** The real path of the workspace that the caller named, or of the default one. */
export function resolveWorkspace(settings: Settings, given?: string): string {
  checkPathSizes('workspace', [given]);
  const workspace = given?.trim() ? realPath(typedPath(given, settings.home, settings.workspace)) : settings.workspace;
  const refuse = (cause: string) =>
    new Refusal(
      `The workspace ${oneLine(workspace, 300)} ${cause}. Pass a project folder as workspace, or set GSA_WORKSPACE.`,
    );
  const stats = statOf(workspace);
  if (!stats) throw refuse('does not exist');
  if (!stats.isDirectory()) throw refuse('is not a folder');
  if (workspace === path.parse(workspace).root) throw refuse('is the root folder');
  if (isInside(workspace, settings.home)) throw refuse('is or holds the home folder');
  if (isInside(settings.sessionRoot, workspace)) throw refuse('is inside the session root');
  const store = CREDENTIAL_STORES.find((name) => workspace === path.join(settings.home, name));
  if (store) throw refuse('holds credentials');
  return workspace;
}

/** The model that the caller chose, spelt as `GSA_MODELS` has it. */
export function resolveModel({ allowedModels }: Settings, given?: string): string | undefined {
  const model = given?.trim();
  if (!model) return undefined;
  if (!/^\w[\w./:@+[\]-]{0,199}$/.test(model)) {
    throw new Refusal(
      `"${oneLine(model, 60)}" is not a model name. Pass one such as glm-5.3-flash, or leave model out.`,
    );
  }
  if (!allowedModels) return model;
  const plain = (name: string) => upstreamName(name).toLowerCase();
  const allowed = allowedModels.find((name) => plain(name) === plain(model));
  if (!allowed) throw new Refusal(`GSA_MODELS does not allow ${model}. Choose from: ${allowedModels.join(', ')}.`);
  return allowed;
}

function setupChecks(machine: Machine, provider: ProviderName): (() => unknown)[] {
  const { settings } = machine;
  return [
    () => checkSettings(settings),
    () => checkKey(settings, provider),
    () => checkClaude(settings, machine.environment),
    () => findGit(pathFolders(settings.env.PATH)),
    machine.bash,
    () => checkSandbox(machine),
  ];
}

/** Runs the checks side by side, as two of them start a process the first time. Gives their errors in order. */
async function failuresOf(checks: (() => unknown)[]): Promise<unknown[]> {
  const outcomes = await Promise.allSettled(checks.map(async (check) => check()));
  return outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
}

export async function checkSetup(machine: Machine, provider: ProviderName): Promise<void> {
  const failures = await failuresOf(setupChecks(machine, provider));
  if (failures.length > 0) throw failures[0];
}

/** Everything that would refuse a run with default arguments. */
export async function setupProblems(machine: Machine): Promise<string[]> {
  const checks = [...setupChecks(machine, machine.settings.provider), () => resolveWorkspace(machine.settings)];
  return (await failuresOf(checks)).map(messageOf);
}

export function checkRoom(runner: Runner, runs: number): void {
  if (runner.live.size + runs <= LIMITS.queue) return;
  throw new Refusal(`The queue is full: it holds ${LIMITS.queue} runs. Wait for some with glm_await, or cancel some.`);
}

export function checkText(name: string, text: string, limit: number, alsoCounted = ''): void {
  if (!text.trim()) throw new Refusal(`${name} is empty. Say what you want in it.`);
  const size = text.length + alsoCounted.length;
  if (size <= limit) return;
  throw new Refusal(
    `${name} is too long: ${size} characters, over the limit of ${limit}. Put the bulk in a file and name that.`,
  );
}

export function checkPathSizes(name: string, paths: (string | undefined)[] = []): void {
  const { characters, depth } = LIMITS.path;
  const long = paths.find((each = '') => each.length > characters || each.split('/').length > depth);
  if (!long) return;
  throw new Refusal(
    `${name} has "${oneLine(long, 60)}", which is over ${characters} characters or ${depth} folders deep. Pass only its name or path.`,
  );
}

/** The verification command, ready to run. The caller wrote it, so only what the guard denies outright is refused. */
export async function acceptVerification(machine: Machine, workspace: string, given: string): Promise<string> {
  const command = given.replaceAll('\r\n', '\n').trim();
  if (!command || command.includes('\0')) {
    throw new Refusal('verification must be a shell command that exits 0 when the task is done, such as `npm test`.');
  }
  checkText('verification', command, LIMITS.verification);
  // Refuses settings whose rules cannot be read.
  loadDenyRules(workspace, machine.settings);
  if (machine.settings.supervisor === 'off') return command;
  const { scope } = new Site(machine, await machine.sandbox(), { id: 'new', workspace, profile: 'general' });
  const { decision, reason } = judge({ tool: 'Bash', input: { command } }, { ...scope, shell: true });
  if (decision === 'deny') throw new Refusal(`The guard refuses this verification command. ${reason}`);
  return command;
}
