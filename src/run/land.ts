import type { AgentChanges } from '../changes/agent-changes.ts';
import { holdWorkspace, move, resume } from '../changes/landing.ts';
import { installCommands } from '../changes/lockfiles.ts';
import { messageOf } from '../common/errors.ts';
import type { Claims } from '../store/claims.ts';
import type { RunEvent } from './state.ts';

/** Lands the work that does not wait for an apply, however its run ended. Never rejects: what cannot land is kept. */
export async function land(claims: Claims, changes: AgentChanges, run: number): Promise<RunEvent[]> {
  try {
    const { waiting, open } = changes.ledger;
    if (open || !waiting.at(-1)?.lands) return [];
    using _ = await holdWorkspace(claims, changes.agent);
    const outcome = (await resume(changes)) ?? (await move(changes, 'apply', run));
    if (!outcome.ok) return [{ type: 'landed', conflicts: outcome.conflicts }];
    const notes = outcome.notes.map((text) => ({ type: 'noted' as const, text }));
    return [{ type: 'landed', install: installCommands(outcome.files) }, ...notes];
  } catch (error) {
    return [{ type: 'noted', text: `The changes did not land. ${messageOf(error)}` }];
  }
}
