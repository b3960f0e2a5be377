import { homedir } from 'node:os';
import { realPath, typedPath } from '../common/paths.ts';
import type { Environment } from '../common/programs.ts';
import { type ProviderName, VARIABLES, type Values } from './schema.ts';
import { type Reading, readVariables } from './variables.ts';

export interface ProviderSettings {
  name: ProviderName;
  /** Whether it can be called: it has a key, or is an endpoint of the user's own. */
  ready: boolean;
  key?: string;
  keyVariable: 'GLM_API_KEY' | 'NVIDIA_API_KEY';
  /** As the user wrote it: with or without a trailing slash or `/v1`. */
  baseUrl: string;
  /** Tried in order, unless the caller names one. */
  models: string[];
  /** Merged into each request. */
  options: Record<string, unknown>;
  /** The user's limit on one reply, if any. */
  maxOutputTokens?: number;
  maxConcurrent: number;
}

export type Settings = ReturnType<typeof loadSettings>;

function providersOf(values: Values): Record<ProviderName, ProviderSettings> {
  const hostedNim = new URL(values.GSA_NIM_BASE_URL).host === new URL(VARIABLES.GSA_NIM_BASE_URL.default).host;
  const options = values.GSA_NIM_OPTIONS ?? {};
  const optionLimit = Number(options.max_completion_tokens ?? options.max_tokens);
  return {
    glm: {
      name: 'glm',
      ready: Boolean(values.GLM_API_KEY),
      key: values.GLM_API_KEY,
      keyVariable: 'GLM_API_KEY',
      baseUrl: values.GSA_BASE_URL,
      models: [values.GSA_MODEL],
      options: {},
      maxOutputTokens: values.GSA_MAX_OUTPUT_TOKENS,
      maxConcurrent: values.GSA_MAX_CONCURRENT ?? 1,
    },
    nim: {
      name: 'nim',
      ready: Boolean(values.NVIDIA_API_KEY) || !hostedNim,
      key: values.NVIDIA_API_KEY,
      keyVariable: 'NVIDIA_API_KEY',
      baseUrl: values.GSA_NIM_BASE_URL,
      models: values.GSA_NIM_MODEL,
      options,
      maxOutputTokens: values.GSA_MAX_OUTPUT_TOKENS ?? (optionLimit > 0 ? optionLimit : undefined),
      maxConcurrent: values.GSA_MAX_CONCURRENT ?? 4,
    },
  };
}

/** Parses the environment, once. It never throws: runs are refused while `problems` has any. Times become ms. */
export function loadSettings(env: Environment, cwd: string) {
  const { values, readings, problems } = readVariables(env);
  const home = realPath(env.HOME || homedir());
  const folder = (value: string) => realPath(typedPath(value, home, cwd));
  const providers = providersOf(values);
  const fallback = values.GSA_FALLBACK === 'none' ? undefined : values.GSA_FALLBACK;

  if (fallback && !providers[fallback].ready) {
    problems.push(`GSA_FALLBACK is ${fallback}, which has no key. Set ${providers[fallback].keyVariable} or unset it.`);
  }
  if (values.GSA_SUPERVISOR === 'agent' && !values.GSA_SUPERVISOR_CMD) {
    problems.push('GSA_SUPERVISOR is agent, but no reviewer is named. Set GSA_SUPERVISOR_CMD.');
  }

  return {
    env,
    home,
    cwd,
    problems,
    readings: readings as readonly Reading[],
    providers,
    provider: values.GSA_PROVIDER ?? (providers.nim.ready && !providers.glm.ready ? 'nim' : 'glm'),
    fallback,
    flashModel: values.GSA_FLASH_MODEL,
    allowedModels: values.GSA_MODELS,
    effort: values.GSA_EFFORT,
    contextTokens: values.GSA_CONTEXT_TOKENS,
    maxRetries: values.GSA_MAX_RETRIES,
    stallTimeoutMs: values.GSA_STALL_TIMEOUT * 1000,
    workspace: folder(values.GSA_WORKSPACE ?? cwd),
    sessionRoot: folder(values.GSA_SESSION_ROOT),
    claudeBin: values.GSA_CLAUDE_BIN,
    isolation: values.GSA_ISOLATION,
    maxAgents: values.GSA_MAX_AGENTS,
    maxSteps: values.GSA_MAX_STEPS,
    runTimeoutMs: values.GSA_RUN_TIMEOUT * 1000,
    tokenBudget: values.GSA_TOKEN_BUDGET,
    verifyTimeoutMs: values.GSA_VERIFY_TIMEOUT * 1000,
    baseline: values.GSA_BASELINE,
    repairRounds: values.GSA_REPAIR_ROUNDS,
    idleTimeoutMs: values.GSA_IDLE_TIMEOUT * 1000,
    maxWaitMs: values.GSA_MAX_WAIT && values.GSA_MAX_WAIT * 1000,
    summaryTokens: values.GSA_SUMMARY_TOKENS,
    supervisor: values.GSA_SUPERVISOR,
    supervisorCommand: values.GSA_SUPERVISOR_CMD,
    supervisorTimeoutMs: values.GSA_SUPERVISOR_TIMEOUT * 1000,
    sandbox: values.GSA_SANDBOX,
    allowWrite: values.GSA_ALLOW_WRITE,
    allowShell: values.GSA_ALLOW_SHELL,
    writable: (values.GSA_WRITABLE ?? []).map(folder),
    readable: (values.GSA_READABLE ?? []).map(folder),
    network: values.GSA_NETWORK ?? [],
    allow: values.GSA_ALLOW ?? [],
    passEnv: values.GSA_PASS_ENV ?? [],
    debug: values.GSA_DEBUG,
  };
}
