import { Refusal } from '../../common/errors.ts';
import { unquote } from '../../common/paths.ts';
import { oneLine } from '../../common/text.ts';
import { parseId } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';

/** Answers a parked call, once. Gives its run. */
export function respond(
  { runner }: Uses<'runner'>,
  request: { request_id: string; allow: boolean; reason?: string; remember?: boolean },
): RunRecord {
  const requestId = unquote(request.request_id).toLowerCase();
  const run = runner.live.get(parseId(requestId.split(':')[0] ?? '')?.agentId ?? '');
  if (
    run?.respond(requestId, {
      allow: request.allow,
      remember: request.allow && request.remember,
      reason: request.reason && oneLine(request.reason, 2000),
    })
  )
    return run.record;
  throw new Refusal(
    `No request "${oneLine(requestId, 60)}" is waiting here: it is unknown, was already answered, timed out or ` +
      'belongs to another server. glm_await shows the current one.',
  );
}
