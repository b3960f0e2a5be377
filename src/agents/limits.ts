/** The stated limits. Input past one is refused at once; output past one is cut, with a notice. */
export const LIMITS = {
  /** Characters in a task with its context, or in a follow-up message. */
  task: 1_000_000,
  verification: 20_000,
  files: 1000,
  /** A path or a git revision. Each folder above a path is looked at, for links and for instructions. */
  path: { characters: 4096, depth: 100 },
  parallelTasks: 64,
  /** Runs that one server holds, queued or running. */
  queue: 1000,
  /** One MCP message. A task with all its options fits, even with every character as a `\u` escape. */
  message: { bytes: 16 * 2 ** 20, values: 100_000 },
  handoff: 4000,
  /** Characters in the report on one run. */
  runReply: 10_000,
  /** Characters in a reply that covers several runs, a page of a transcript or a patch. */
  sharedReply: 24_000,
  /** Children kept alive between runs. */
  idleChildren: 4,
  /** Days after which a finished agent is pruned. */
  keepDays: 30,
} as const;
