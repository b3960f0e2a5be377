import * as z from 'zod';
import { ledgerSchema } from './ledger.ts';

/** The agents of one parallel call with `apply`, and how their merge stands. */
export const teamSchema = z.object({
  /** The id of its first agent, in whose folder it is stored. */
  id: z.string(),
  state: z.enum(['working', 'completed', 'completed_unverified', 'failed']),
  /** The ids of its runs: the tasks', and those that resolve, check and repair. */
  runs: z.array(z.string()),
  /** The agents whose work is in the merge, each with the run that it is taken up to. */
  included: z.array(z.object({ agentId: z.string(), number: z.number() })),
  /** Each task that is not, and why. */
  leftOut: z.array(z.string()),
  /** The agent whose ledger holds the merged work. */
  merger: z.string().optional(),
  /** A member's own work, while its ledger holds the team's so that it can resolve a conflict. */
  setAside: z.object({ agentId: z.string(), waiting: ledgerSchema.shape.waiting }).optional(),
  /** What landed. */
  files: z.array(z.string()),
  notes: z.array(z.string()),
  error: z.string().optional(),
});

export type TeamRecord = z.infer<typeof teamSchema>;
