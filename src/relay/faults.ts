import * as z from 'zod';
import { head, tryJson } from '../common/text.ts';

/**
 * - `auth`, `rejected`, `address`: asking again cannot help.
 * - `filtered`: a content filter stopped the request or the reply.
 * - `quota`: nor can it for other runs, until the reset.
 * - `model`: the account cannot call this model.
 * - `overflow`: the child must compact.
 * - `busy`: too many requests, at once or in a minute.
 * - `transient`: overload, or a broken or silent connection.
 */
export type FaultKind =
  'auth' | 'rejected' | 'address' | 'filtered' | 'quota' | 'model' | 'overflow' | 'busy' | 'transient';

interface Facts {
  status?: number;
  code?: string;
  retryAfterMs?: number;
  /** Set where each try is costly, or unlikely to go better. */
  mostRetries?: number;
}

/** Why one attempt failed. The message may quote the provider, so it must be redacted before it is shown. */
export class Fault extends Error {
  constructor(
    readonly kind: FaultKind,
    message: string,
    readonly facts: Facts = {},
  ) {
    super(message);
  }
}

/** A limit that lasts longer than this is a quota: the run should stop or move, not wait. */
export const LONGEST_WAIT_MS = 5 * 60_000;

/** Z.ai's business codes, then OpenAI's named ones. They outrank the status, which is 429 for most of them. */
const KIND_BY_CODE: [RegExp, FaultKind][] = [
  [/^(100[0-4]|111[0-2]|1315|invalid_api_key)$/, 'auth'],
  [/^(1113|1304|130[89]|1310|131[346-9]|132[01]|insufficient_quota)$/, 'quota'],
  [/^(121[12]|1220|1311|model_not_found)$/, 'model'],
  [/^(1261|context_length_exceeded)$/, 'overflow'],
  [/^130[23]$/, 'busy'],
  [/^(1234|1305)$/, 'transient'],
  [/^(1301|content_filter)$/, 'filtered'],
];

/** An error inside a 200 has a type in place of a status. */
const STATUS_BY_TYPE = new Map([
  ['invalid_request_error', 400],
  ['authentication_error', 401],
  ['billing_error', 402],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['request_too_large', 413],
  ['rate_limit_error', 429],
]);

/** Most servers have no code for an overflow, only their own fixed wording. */
const OVERFLOW =
  /(prompt|input)[^.]{0,30} too long|maximum (context|model) length|exceeds? [^.]{0,40}context (length|window|size|limit)|longer than the model's context|max_tokens must be at least 1, got (-\d|0)/i;

function kindOf(status: number, code: string | undefined, message: string): FaultKind {
  const coded = KIND_BY_CODE.find(([codes]) => codes.test(code ?? ''));
  if (coded) return coded[1];
  if (code === '500' && message.startsWith('404 NOT_FOUND')) return 'address';
  if (status === 403 && /moderation|flagged/i.test(message)) return 'filtered';
  if (/^121[034]$/.test(code ?? '')) return OVERFLOW.test(head(message, 500)) ? 'overflow' : 'rejected';
  if (status === 401 || status === 403) return 'auth';
  if (status === 402) return 'quota';
  if (status === 404 || status === 410) return 'model';
  if (status === 429) return 'busy';
  if (status === 413 || OVERFLOW.test(head(message, 500))) return 'overflow';
  if (status >= 500 || status === 408 || status === 409 || message.includes('DEGRADED function')) return 'transient';
  return 'rejected';
}

const word = z
  .union([z.string(), z.number().transform(String)])
  .optional()
  .catch(undefined);
/** Validation errors also echo the request, which must not be taken for the server's own words. */
const complaints = z
  .array(z.object({ loc: z.array(word).default([]), msg: z.string() }))
  .transform((list) => list.map(({ loc, msg }) => `${loc.join('.')}: ${msg}`).join('; '));
const Fields = z.object({
  code: word,
  type: word,
  status: word,
  message: word,
  msg: word,
  title: word,
  detail: z.union([complaints, word]),
  metadata: z.object({ raw: z.unknown().optional() }).optional().catch(undefined),
});
const ErrorBody = Fields.extend({
  error: z
    .union([Fields, z.string().transform((message) => Fields.parse({ message }))])
    .optional()
    .catch(undefined),
});

function retryAfterMs(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const ms = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? ms : undefined;
}

/** Classifies what a provider said: parsed JSON in any of the known shapes, or plain text. */
export function providerFault(body: unknown, httpStatus = 200, retryAfter?: string): Fault {
  const parsed = ErrorBody.safeParse(body).data;
  const said = parsed?.error ?? parsed;
  const outer = said?.message ?? said?.msg ?? said?.detail ?? said?.title ?? (typeof body === 'string' ? body : '');
  // OpenRouter says only "Provider returned error", and wraps the real one.
  const raw = said?.metadata?.raw;
  const wrapped = raw ? providerFault(typeof raw === 'string' ? (tryJson(raw) ?? raw) : raw) : undefined;
  const message = wrapped?.message || outer;
  const code = /^\[(\d{4})\]/.exec(message)?.[1] ?? wrapped?.facts.code ?? said?.code ?? said?.type;
  const inner = [said?.code, said?.status].map(Number).find((number) => number >= 400 && number < 600);
  const status = httpStatus === 200 ? (inner ?? STATUS_BY_TYPE.get(said?.type ?? '') ?? 500) : httpStatus;
  const facts = { status, code, retryAfterMs: retryAfterMs(retryAfter) };
  const kind = kindOf(status, code, message);
  return new Fault(kind === 'busy' && (facts.retryAfterMs ?? 0) > LONGEST_WAIT_MS ? 'quota' : kind, message, facts);
}

/** Whether another model might have room for the request. */
export const isOverload = ({ kind, facts: { status }, message }: Fault): boolean =>
  kind === 'busy' || (kind === 'transient' && ([503, 504, 529].includes(status ?? 0) || message.includes('DEGRADED')));

/** When a spent quota returns, if the provider said. Z.ai writes the time in UTC+8, without a zone. */
export function resetTime({ message, facts }: Fault): number | undefined {
  const [, day, time, zone] = /(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d)?/.exec(message) ?? [];
  const stated = Date.parse(`${day}T${time}${zone ?? '+08:00'}`);
  if (stated > Date.now()) return stated;
  return facts.retryAfterMs ? Date.now() + facts.retryAfterMs : undefined;
}
