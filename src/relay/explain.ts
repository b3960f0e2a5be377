import { oneLine } from '../common/text.ts';
import { VARIABLES as SETTINGS } from '../settings/schema.ts';
import type { ProviderSettings, Settings } from '../settings/settings.ts';
import { type Fault, resetTime } from './faults.ts';
import type { Attempt } from './protocol.ts';
import type { Reply } from './reply.ts';
import type { RelayFailure } from './types.ts';
import type { Tokens } from './usage.ts';

const VARIABLES = {
  glm: { url: 'GSA_BASE_URL', model: 'GSA_MODEL' },
  nim: { url: 'GSA_NIM_BASE_URL', model: 'GSA_NIM_MODEL' },
};

const QUOTA_CAUSES: Record<string, [cause: string, fix: string]> = {
  1113: ['has no balance for this model', 'Top up the account, choose a model in its plan'],
  1309: ['says that the plan has expired', 'Renew it'],
  1313: [
    'has restricted the account under its fair-use policy',
    'Waiting does not lift this. Ask Z.ai to lift it and keep GSA_MAX_CONCURRENT at 1',
  ],
};

/** Ends the message of each fault that passes by itself. */
const LATER = 'continue the run later';
const LISTED_MODELS = 10;

export const utc = (time: number): string => `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

/** What went wrong in the provider's own words, without secrets. */
export function quote(fault: Fault, settings: Settings, redact: (text: string) => string): string {
  // Secrets go before the text is cut, or the cut could leave half of one.
  const keys = Object.values(settings.providers).flatMap(({ key }) => key ?? []);
  const clean = (text: string) => redact(keys.reduce((rest, key) => rest.replaceAll(key, '[redacted]'), text));
  const { status, code } = fault.facts;
  const label = [fault.kind !== 'address' && status && `HTTP ${status}`, /^\d{4}$/.test(code ?? '') && `code ${code}`]
    .filter(Boolean)
    .join(', ');
  return [label, oneLine(clean(fault.message).replace(/\p{Cc}/gu, ' '), 240)].filter(Boolean).join(': ');
}

export function missingKey({ name, keyVariable }: ProviderSettings): RelayFailure {
  return { reason: 'auth', message: `Provider ${name} has no key. Set ${keyVariable} and restart the server.` };
}

/** The cause and the fix of a fault that ends a run. `said` comes from `quote`. */
export function explain(fault: Fault, said: string, provider: ProviderSettings, model: string): RelayFailure {
  const { name, keyVariable } = provider;
  const variable = VARIABLES[name];
  const address = `${variable.url} (${new URL(provider.baseUrl).host})`;
  const failure = (reason: RelayFailure['reason'], cause: string, fix: string) => ({
    reason,
    message: `Provider ${name} ${cause} (${said}). ${fix}.`,
  });

  switch (fault.kind) {
    case 'auth':
      return failure('auth', 'refused the key', `Set ${keyVariable} to a key issued for ${address}`);
    case 'quota': {
      const [cause, fix] = QUOTA_CAUSES[fault.facts.code ?? ''] ?? ['says that the quota is spent', 'Wait'];
      const reset = resetTime(fault);
      const when = reset ? `It resets at ${utc(reset)}. ` : '';
      return failure('quota', cause, `${when}${fix}, use another ${keyVariable}, or set GSA_FALLBACK`);
    }
    case 'model': {
      const orAddress = fault.facts.status === 404 ? `, or correct ${address}` : '';
      const fix = `Name one that it can in \`model\` or ${variable.model}${orAddress}`;
      return failure('provider', `has no model ${model} that this account can call`, fix);
    }
    case 'address': {
      const usual = name === 'glm' ? `. Z.ai's is ${SETTINGS.GSA_BASE_URL.default}` : '';
      return failure('provider', 'has no endpoint at this path', `Correct ${address}${usual}`);
    }
    case 'filtered':
      return failure('provider', 'applied its content filter', 'Reword the task for a new agent, or use another model');
    case 'overflow': {
      const fix =
        'Set GSA_CONTEXT_TOKENS to its real window, and give a new agent a smaller task or a model with a larger one';
      return failure(
        'provider',
        `cannot fit the conversation into the window of ${model}, and compacting did not help`,
        fix,
      );
    }
    case 'busy':
      return failure('provider', 'kept limiting requests', `Stop other users of the key, or ${LATER}`);
    case 'transient':
      return failure('provider', 'kept failing', `Check the network, any proxy and ${address}, or ${LATER}`);
    default:
      return failure('provider', 'could not take the request', `Check the task, the model and ${address}`);
  }
}

/** Adds the models that the provider lists to the message about one that it lacks. */
export function offering(failure: RelayFailure, models: string[], redact: (text: string) => string): RelayFailure {
  if (models.length === 0) return failure;
  const more = models.length > LISTED_MODELS ? ` and ${models.length - LISTED_MODELS} more` : '';
  return {
    ...failure,
    message: `${failure.message} It lists ${redact(models.slice(0, LISTED_MODELS).join(', '))}${more}.`,
  };
}

/** For a reply that stopped at the output limit. */
export function outputSpent(
  { name }: ProviderSettings,
  { model, maxTokens }: Attempt,
  reply: Reply,
  tokens: Tokens,
): RelayFailure {
  const onWhat = reply.content.some(({ text }) => text?.trim()) ? '' : ' on reasoning or an unfinished call';
  const cause = `Provider ${name} kept stopping ${model} at the output limit (${tokens.output} tokens of ${maxTokens}${onWhat})`;
  return { reason: 'provider', message: `${cause}. Raise GSA_MAX_OUTPUT_TOKENS, or lower GSA_EFFORT.` };
}

/** What to do about a failed run in place of continuing it, where that would only fail the same way. */
export function insteadOfContinuing(reason: string, error: string): string | undefined {
  if (reason === 'auth') return 'Ask the user to correct the key. Until then, every run on this provider fails.';
  if (reason === 'quota') return 'Until the provider lifts this limit, use another provider or do the work yourself.';
  if (reason !== 'provider' || error.endsWith(`${LATER}.`)) return undefined;
  return 'Change what the error names, or do the work yourself. The same request would fail again.';
}
