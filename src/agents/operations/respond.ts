import { Refusal } from '../../common/errors.ts';
import { unquote } from '../../common/paths.ts';
import { oneLine } from '../../common/text.ts';
import type { Ruling } from '../../guard/supervisor/question.ts';
import { descendsFrom } from '../../process/marks.ts';
import { finishReasonOf, permissionOf } from '../../run/state.ts';
import { Answers } from '../../store/answers.ts';
import { runIdOf } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';
import { findRun, waitUntil } from './wait.ts';

type Parts = Uses<'settings' | 'store' | 'claims' | 'runner' | 'recovery'>;

/** A driver looks for answers five times a second. One that takes this long is suspended or stuck. */
const PATIENCE_SECONDS = 10;

const requestOf = (run: RunRecord) => permissionOf(run)?.request_id;

function notWaiting(requestId: string, run: RunRecord): Refusal {
  const id = runIdOf(run);
  const lead = `No request "${requestId}" is waiting`;
  if (finishReasonOf(run) === 'interrupted')
    return new Refusal(`${lead}: the process that drove run ${id} has stopped. glm_continue resumes the agent.`);
  const now =
    run.state !== 'working'
      ? `Run ${id} has ended as ${run.state}.`
      : requestOf(run)
        ? `Run ${id} now waits for ${requestOf(run)}, which glm_await shows.`
        : `Run ${id} is at work, and glm_await shows its next request.`;
  return new Refusal(`${lead}: it was already answered, timed out or was never made. ${now}`);
}

/** Hands a ruling to the process that drives the run. Gives the run once that has taken it. */
async function sendTo(parts: Parts, run: RunRecord, requestId: string, ruling: Ruling): Promise<RunRecord> {
  const withdraw = new Answers(parts.store.layout.agent(run.agentId).answers, requestId).offer(ruling);
  const hasMovedOn = (runs: RunRecord[]) => runs.every((each) => requestOf(each) !== requestId);
  const [now = run] = await waitUntil(parts, [run], hasMovedOn, { seconds: PATIENCE_SECONDS }).catch((error) => {
    withdraw();
    throw error;
  });
  if (!withdraw()) return now;
  if (hasMovedOn([now])) throw notWaiting(requestId, now);
  throw new Refusal(
    `The process that drives run ${runIdOf(run)} did not take the answer in ${PATIENCE_SECONDS} s. If it is suspended, resume it and answer again.`,
  );
}

/** Answers a parked call, once, whichever process drives its run. Gives the run. */
export async function respond(
  parts: Parts,
  request: { request_id: string; allow: boolean; reason?: string; remember?: boolean },
): Promise<RunRecord> {
  const { settings, claims, runner } = parts;
  const requestId = unquote(request.request_id).toLowerCase();
  const [, runId] = /^([a-z0-9]{1,32}-\d{1,9}):\d{1,9}$/.exec(requestId) ?? [];
  if (!runId) {
    throw new Refusal(
      `"${oneLine(requestId, 60)}" is not a request's id, which looks like k3f9x2ab-1:1. glm_await shows the one that waits.`,
    );
  }
  // Without a sandbox, a project's script can run this program where the guard does not see it.
  if ([...new Set(claims.all().map(({ owner }) => owner))].some((owner) => descendsFrom(owner, settings.env)))
    throw new Refusal('An agent cannot answer a request. A person or the parent must.');

  const { allow, remember, reason } = request;
  const ruling = { allow, remember: allow && remember, reason: reason && oneLine(reason, 2000) };
  const run = await findRun(parts, runId);
  const live = runner.live.get(run.agentId);
  if (live?.questions.answer(requestId, ruling)) return live.record;
  if (live || requestOf(run) !== requestId) throw notWaiting(requestId, live?.record ?? run);
  return sendTo(parts, run, requestId, ruling);
}
