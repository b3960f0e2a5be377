import * as z from 'zod';
import { LIMITS } from '../../agents/limits.ts';
import { ISOLATIONS, PROFILE_NAMES } from '../../common/choices.ts';
import { PROVIDERS } from '../../settings/schema.ts';

/** One of `options`, in any letter case. */
export const choice = <const Options extends readonly string[]>(options: Options) =>
  z.preprocess((value) => (typeof value === 'string' ? value.trim().toLowerCase() : value), z.enum(options));

export const ids = z
  .array(z.string())
  .min(1)
  .max(LIMITS.parallelTasks, `takes at most ${LIMITS.parallelTasks} in one call`);

export const waitSeconds = z.number().min(0).optional();

export const taskArguments = {
  task: z.string().describe('Self-contained: the goal, where to look and the constraints.'),
  verification: z
    .string()
    .optional()
    .describe('Shell command that fails now and exits 0 only when the task is done. Writers need it.'),
  name: z.string().optional().describe('A short label.'),
};

export const sharedArguments = {
  workspace: z.string().optional().describe('The folder to work in. Default: this project.'),
  context: z.string().optional().describe('What you know that the sub-agent needs.'),
  files: z.array(z.string()).max(LIMITS.files).optional().describe('Paths whose contents it gets.'),
  profile: choice(PROFILE_NAMES).optional().describe('general (default) and coder write; the others are read-only.'),
  provider: choice(PROVIDERS).optional().describe("Default: the server's."),
  model: z.string().optional().describe("Default: the provider's."),
  max_steps: z.int().min(1).optional().describe('Ceiling on model calls in a run.'),
  isolation: choice(ISOLATIONS)
    .optional()
    .describe(
      'auto (default): in a private copy whose changes land at the end. worktree: they wait for glm_changes. none: in the folder itself, for a task whose product is ignored files.',
    ),
  edits_checks: z.boolean().optional().describe('Set when the task is meant to change existing tests.'),
  base: z.string().optional().describe('Git revision: gives it the diff since then.'),
  changes_of: z.string().optional().describe("Agent id: gives it that agent's work and diff."),
  wait_seconds: waitSeconds.describe('Wait this long for the report, to save a glm_await. Default 0.'),
};

/** The same arguments without their descriptions, for a tool that refers to another's. */
export const undescribed = <Shape extends Record<string, z.ZodType>>(shape: Shape) =>
  Object.fromEntries(Object.entries(shape).map(([name, schema]) => [name, schema.clone(schema.def)])) as Shape;

/** Agents change files and call a model provider. */
export const STARTS_WORK = { readOnlyHint: false, destructiveHint: true, openWorldHint: true };
export const ONLY_READS = { readOnlyHint: true, openWorldHint: false };
