import * as z from 'zod';

/** A file's content in the agent's object store, and its mode with all permission bits. */
const content = z.object({ mode: z.number(), oid: z.string() });

/** What happened to one file. A side that is missing did not exist. Paths have one character per byte. */
const edit = z.object({ path: z.string(), from: content.optional(), to: content.optional() });

/** What a run, or a landing after it, changed. Paths are relative to the workspace. */
const step = z.object({ run: z.number(), edits: z.array(edit), folders: z.array(z.tuple([z.string(), z.boolean()])) });

/** The ref that HEAD names, or `HEAD` when it is detached, and its commit unless it has none yet. */
const head = z.object({ ref: z.string(), commit: z.string().optional() });

/** What an agent did to the branches and tags of one repository. */
const history = z.object({
  /** Relative to the workspace. */
  repository: z.string(),
  start: head,
  end: head,
  /** Refs that are new, or that moved forward. */
  moves: z.array(z.object({ ref: z.string(), from: z.string().optional(), to: z.string() })),
  /** Why HEAD cannot follow the agent's, if that is known already. */
  obstacle: z.string().optional(),
  /** The name of the git bundle with the new commits, in the agent's `left` folder. */
  bundle: z.string().optional(),
});

/** A run's work in a copy. */
const work = step.extend({
  /** Whether it lands unasked. */
  lands: z.boolean(),
  histories: z.array(history),
  /** New files that are too large to store. They wait in the agent's `left` folder. */
  large: z.array(z.string()),
  /** Set when the run did not make it but started with it: others' work, or earlier work with conflict markers. */
  isCarried: z.boolean().optional(),
  /** The files that were given conflict markers, and how many of their lines looked like one already. */
  marked: z.array(z.object({ path: z.string(), lookalikes: z.number() })).optional(),
});

/** Where each of an agent's changes is. One write moves them from one list to another, so a crash loses none. */
export const ledgerSchema = z.object({
  /** Not in the workspace yet. */
  waiting: z.array(work),
  /** In the workspace. */
  landed: z.array(step.extend({ hasCommits: z.boolean().optional() })),
  /** What the last undo took out. */
  undone: step.optional(),
  /** The latest run at the time that waiting work was last dropped. */
  discarded: z.number().optional(),
  /** The edits that are being written to the workspace. */
  pending: step.extend({ action: z.enum(['apply', 'undo', 'redo']), paths: z.array(z.string()).optional() }).optional(),
  /** Another agent's unapplied work, which this read-only one sees in its copy. */
  shown: step.optional(),
  /** The agent that landed this one's work as part of a team's. */
  mergedInto: z.string().optional(),
  /** A folder that may hold changes which are not listed yet: the run's copy, or without one the workspace. */
  open: z.object({ run: z.number(), copy: z.string().optional(), lands: z.boolean() }).optional(),
});

export type Content = z.infer<typeof content>;
export type Edit = z.infer<typeof edit>;
export type Step = z.infer<typeof step>;
export type Head = z.infer<typeof head>;
export type History = z.infer<typeof history>;
export type Work = z.infer<typeof work>;
export type Ledger = z.infer<typeof ledgerSchema>;
