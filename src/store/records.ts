import * as z from 'zod';
import { ISOLATIONS, PROFILE_NAMES } from '../common/choices.ts';
import { PROVIDERS } from '../settings/schema.ts';

export const usageSchema = z.object({
  input: z.number(),
  output: z.number(),
  cache_read: z.number(),
  cache_write: z.number(),
  steps: z.number(),
  cost_usd: z.number().optional(),
});

const testSummary = z.object({
  passed: z.number(),
  failed: z.number(),
  skipped: z.number(),
  failedNames: z.array(z.string()),
  /** The counts are not of single tests. */
  isRough: z.boolean().optional(),
  /** The runner would print no counts if all passed. */
  isQuiet: z.boolean().optional(),
});

export const baselineSchema = z.object({ passed: z.boolean(), tests: testSummary.optional() });

export const verificationSchema = baselineSchema.extend({ exitCode: z.number(), output: z.string() });

export const agentSchema = z.object({
  id: z.string(),
  name: z.string().optional(),
  /** The start of the first task. */
  title: z.string(),
  createdAt: z.number(),
  workspace: z.string(),
  /** The default workspace of the server that made it, which lists it wherever it worked. */
  origin: z.string(),
  profile: z.enum(PROFILE_NAMES),
  provider: z.enum(PROVIDERS),
  model: z.string().optional(),
  maxSteps: z.number().optional(),
  isolation: z.enum(ISOLATIONS),
  /** The team whose work is merged with its own. */
  team: z.string().optional(),
  /** As it was read. An agent of format 1 has no ledger until it is migrated. */
  format: z.number().optional(),
});

/** What a run has in every state. */
const runFacts = z.object({
  agentId: z.string(),
  number: z.number(),
  /** The process that drives it. */
  owner: z.string(),
  createdAt: z.number(),
  /** When it last did something. Once it has ended, when it ended. */
  activeAt: z.number(),
  /** The id of its first message in Claude Code's own record of the conversation. */
  messageId: z.string(),
  /** The verification, without any secret in it. */
  command: z.string(),
  editsChecks: z.boolean(),
  /** The folder that the child worked in, as it saw it. */
  cwd: z.string().optional(),
  changedFiles: z.array(z.string()),
  changedCount: z.number(),
  checksChanged: z.array(z.string()),
  /** The files that kept its changes from landing. */
  conflicts: z.array(z.string()).optional(),
  /** The commands that install what its landed lockfiles list. */
  install: z.array(z.string()).optional(),
  /** Set when it ended before its changes could be recorded, as on a full disk. */
  isUnrecorded: z.boolean().optional(),
  result: z.string().optional(),
  verification: verificationSchema.optional(),
  /** How the verification went on the starting files. */
  baseline: baselineSchema.optional(),
  repairs: z.number().optional(),
  usage: usageSchema,
  usageByModel: z.record(z.string(), usageSchema),
  /** Set when the settings alone do not tell which model answered. */
  model: z.string().optional(),
  denied: z.number(),
  /** The hosts that the sandbox refused. */
  blocked: z.array(z.string()).optional(),
  notes: z.array(z.string()),
});

const working = z.object({
  state: z.literal('working'),
  phase: z.enum(['queued', 'running', 'verifying', 'repairing', 'distilling']),
  activity: z.string().optional(),
  tokensPerSecond: z.number().optional(),
  /** The parked call that the parent is to answer. */
  permission: z.record(z.string(), z.unknown()).optional(),
  /** When that call is denied for lack of an answer. */
  answerBy: z.number().optional(),
});

const ending = z.discriminatedUnion('state', [
  z.object({ state: z.enum(['completed', 'cancelled']) }),
  z.object({ state: z.literal('completed_unverified'), error: z.string().optional() }),
  z.object({
    state: z.literal('failed'),
    finishReason: z.enum([
      'max_steps',
      'timeout',
      'token_budget',
      'loop',
      'auth',
      'quota',
      'provider',
      'crashed',
      'interrupted',
    ]),
    error: z.string(),
  }),
]);

export const runSchema = z.intersection(runFacts, z.discriminatedUnion('state', [working, ...ending.options]));

export const eventSchema = z.intersection(
  z.object({ at: z.number() }),
  z.discriminatedUnion('type', [
    /** From the parent, or from the server for a repair or a summary. */
    z.object({ type: z.literal('prompt'), from: z.enum(['parent', 'server']), text: z.string() }),
    z.object({ type: z.literal('message'), text: z.string() }),
    z.object({ type: z.literal('call'), id: z.string(), tool: z.string(), input: z.record(z.string(), z.unknown()) }),
    z.object({
      type: z.literal('verdict'),
      id: z.string(),
      decision: z.enum(['allow', 'deny', 'escalate']),
      by: z.string(),
      reason: z.string().optional(),
    }),
    z.object({ type: z.literal('result'), id: z.string(), text: z.string(), failed: z.boolean() }),
    z.object({
      type: z.literal('verification'),
      command: z.string(),
      originals: z.boolean(),
      baseline: z.boolean().optional(),
      ...verificationSchema.shape,
    }),
    /** The last event: the state, and the answer before it was condensed. */
    z.object({ type: z.literal('end'), state: z.string(), error: z.string().optional(), text: z.string() }),
  ]),
);

/** `runs` is the number of the latest run, which the names of the runs' records tell. */
export type AgentRecord = z.infer<typeof agentSchema> & { runs: number };
export type RunRecord = z.infer<typeof runSchema>;
export type RunKey = Pick<RunRecord, 'agentId' | 'number'>;
export type TranscriptEvent = z.infer<typeof eventSchema>;
export type TestSummary = z.infer<typeof testSummary>;
export type Baseline = z.infer<typeof baselineSchema>;
export type Working = z.infer<typeof working>;
export type Ending = z.infer<typeof ending>;
export type FinishReason = Extract<Ending, { state: 'failed' }>['finishReason'];
