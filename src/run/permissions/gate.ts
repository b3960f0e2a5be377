import * as z from 'zod';
import type { Permission, ToolCall } from '../../child/protocol.ts';
import { onlyReads } from '../../child/tools.ts';
import type { Verdict } from '../../guard/judge.ts';
import type { Facts } from '../../guard/supervisor/question.ts';
import { REDACTED, type Secrets } from '../../secrets/redactor.ts';
import { readRecord, writeRecord } from '../../store/files.ts';
import type { Run } from '../run.ts';
import type { Site } from '../site/site.ts';
import { guardFor } from './guard.ts';
import { askSupervisor, type SupervisorParts } from './supervisor.ts';

/** Decides one tool call before it runs. */
export type Gate = (call: ToolCall) => Promise<Permission>;

export interface GateParts extends SupervisorParts {
  secrets: Secrets;
}

/** The likenesses of the calls that a supervisor has allowed for the rest of an agent's life. */
const rememberedRecord = z.object({ likenesses: z.array(z.string()) });

const WRITTEN_FIELD: Record<string, string> = { Edit: 'new_string', Write: 'content' };

type Decision = { allow: boolean; by: string; reason?: string };

/** Asks the guard and then, if need be, a supervisor, and puts the verdict in the transcript. */
export function gateFor(parts: GateParts, run: Run, site: Site): Gate {
  const { settings } = parts.machine;
  const policy = guardFor(settings, site);
  const likenesses = readRecord(site.folders.remembered, rememberedRecord)?.likenesses ?? [];
  let hasWritten = run.record.number > 1;

  async function verdictOn(call: ToolCall): Promise<Pick<Verdict, 'decision'> & Partial<Verdict>> {
    // The model sees the marker in place of a secret. Written back, it would replace the real value.
    const writesMarker = run.sawSecrets && String(call.input[WRITTEN_FIELD[call.tool] ?? 'command']).includes(REDACTED);
    if (writesMarker && settings.supervisor !== 'off') {
      const reason = `${REDACTED} stands for a secret that you cannot see. Leave that text as it is and edit around it.`;
      return { decision: 'deny', reason };
    }
    return policy(call, likenesses);
  }

  async function escalate(call: ToolCall, verdict: Partial<Verdict>): Promise<Decision> {
    const { rule = '', reason = '', paths } = verdict;
    const { command, path, file_path = path } = call.input as Record<string, string | undefined>;
    const facts: Facts = {
      tool: call.tool,
      command,
      path: file_path,
      rule,
      concern: reason,
      paths,
      workspace: site.cwd,
    };
    const ruling = await askSupervisor(parts, run, call.id, facts);
    if (ruling.allow && ruling.remember) {
      likenesses.push(...(verdict.likenesses ?? []));
      run.tryWrite(() => writeRecord(site.folders.remembered, { likenesses }));
    }
    const refusal = ['Not approved.', ruling.reason, reason].filter(Boolean).join(' ');
    return ruling.allow ? ruling : { ...ruling, reason: refusal };
  }

  return async (call) => {
    if (parts.isDetached) await run.questions.hold();
    // Until a call has written to the copy, it has no secret that the workspace lacks.
    await run.refreshSecrets(parts.secrets, hasWritten ? site.copy?.workFolder : undefined);
    hasWritten ||= !onlyReads(call.tool);
    const { decision, ...verdict } = await verdictOn(call);
    const { allow, by, reason } =
      decision === 'escalate'
        ? await escalate(call, verdict)
        : { allow: decision === 'allow', by: 'guard', reason: decision === 'deny' ? verdict.reason : undefined };
    run.signal.throwIfAborted();

    run.log({ type: 'verdict', id: call.id, decision: allow ? 'allow' : 'deny', by, reason });
    if (allow) return { allow };
    run.emit({ type: 'denied' });
    return { allow, reason: `Denied: ${reason}` };
  };
}
