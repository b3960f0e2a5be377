import { holdWorkspace, resume } from '../../changes/landing.ts';
import { moveOntoWorkspace } from '../../changes/rebase.ts';
import { Refusal } from '../../common/errors.ts';
import { onlyAccepts } from '../../run/answers.ts';
import { followUpPrompt, verificationNotice } from '../../run/prompts.ts';
import { conflictNotice } from '../../run/verdict/conflicts.ts';
import { REDACTED, type Redactor } from '../../secrets/redactor.ts';
import type { RunRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { acceptVerification, checkRoom, checkSetup, checkText, resolveWorkspace } from '../preflight.ts';
import { currentTeam } from '../team/teams.ts';
import { waitForEnd } from './wait.ts';

type Parts = Uses<'store' | 'claims' | 'secrets' | 'machine' | 'projects' | 'runner' | 'recovery'>;

/** A run past steering is usually about to end. But one that only verifies may outlast the caller's patience. */
const ENDING_SECONDS = 10;

export interface FollowUp {
  agent_id: string;
  /** May be left out to accept edits to the checks. */
  message?: string;
  verification?: string;
  edits_checks?: boolean;
  max_steps?: number;
}

/** Holds an idle agent, after finishing any apply or undo of its that was cut off, and marking its conflicts. */
async function holdFinished({ claims, projects, recovery }: Parts, id: string, redactor: Redactor) {
  const held = await recovery.holdIdleAgent(id);
  try {
    const changes = projects.changesOf(held.agent);
    using _ = changes.ledger.pending && (await holdWorkspace(claims, held.agent));
    await resume(changes);
    const { dropped, note } = await moveOntoWorkspace(changes, held.agent.runs + 1);
    return { ...held, note, conflicts: await conflictNotice(changes, dropped, redactor) };
  } catch (error) {
    held.release();
    throw error;
  }
}

/** Steers an agent's run in flight, or starts its next one. */
export async function followUp(parts: Parts, request: FollowUp): Promise<RunRecord> {
  const { store, machine, runner } = parts;
  const { id, workspace, provider, runs, team } = store.agent(request.agent_id);
  const { message = '' } = request;
  const [last] = store.runsBackwards(id, runs);
  const awaitsAcceptance = last?.state === 'completed_unverified' && last.error?.includes('edits_checks');
  const onlyVerifies = awaitsAcceptance && request.edits_checks && onlyAccepts(message);
  if (!onlyVerifies) checkText('message', message, LIMITS.task);
  await checkSetup(machine, provider);
  resolveWorkspace(machine.settings, workspace);
  const given = request.verification?.trim() && (await acceptVerification(machine, workspace, request.verification));
  const redactor = await parts.secrets.forWorkspace(workspace);
  const prompt = followUpPrompt(message || 'Your edits to the checks are accepted.');

  if (store.isClosed(id))
    throw new Refusal(`Agent ${id} was cancelled and is closed. Start a new one with glm_delegate.`);
  const live = runner.live.get(id);
  if (live?.steerable && !live.signal.aborted) {
    if (given) live.command = given;
    const editsChecks = request.edits_checks ?? live.record.editsChecks;
    live.emit({ type: 'steered', command: redactor.redact(live.command), editsChecks });
    live.steer(given ? `${prompt}\n\n${verificationNotice(given)}` : prompt);
    return live.record;
  }
  if (live) {
    if ((await waitForEnd(parts, live.record, { seconds: ENDING_SECONDS })).state === 'working')
      throw new Refusal(`Run ${live.id} can take no message now. Wait for it with glm_await, and send this again.`);
    await live.done;
    return followUp(parts, request);
  }

  checkRoom(runner, 1);
  await currentTeam(parts, team);
  const [previous] = store.runsBackwards(id, runs);
  const command = given || previous?.command;
  if (!command || (!given && command.includes(REDACTED))) {
    throw new Refusal('The previous verification command held a secret or cannot be read. Pass verification again.');
  }
  const editsChecks = request.edits_checks ?? previous?.editsChecks ?? false;
  const held = await holdFinished(parts, id, redactor).catch((error) => {
    // A second message that raced the first steers the run that the first began.
    if (!runner.live.has(id)) throw error;
  });
  if (!held) return followUp(parts, request);
  const standingAnswer = onlyVerifies && !held.conflicts ? (last.result ?? '') : undefined;
  const run = runner.start(held.agent, held.release, {
    prompt: held.conflicts ? `${prompt}\n\n${held.conflicts}` : prompt,
    command,
    editsChecks,
    redactor,
    maxSteps: request.max_steps,
    inTeam: false,
    askedAt: Date.now(),
    standingAnswer,
  });
  if (held.note) run.note(held.note);
  if (standingAnswer !== undefined)
    run.note('The edits were accepted and verified again, without a turn of the model.');
  return run.record;
}
