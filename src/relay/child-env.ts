import type { ProviderName } from '../settings/schema.ts';
import type { Settings } from '../settings/settings.ts';
import { upstreamName } from './messages.ts';
import { knownModel, limitsOf } from './models.ts';

/** Close to the longest that a timer can hold. The run's own time limit is what ends a wait. */
const NEVER_MS = '2000000000';

/** Claude Code keeps about 33,000 tokens free. Told of less than this, it would compact at every step. */
const LEAST_WINDOW = 48_000;

/** The `--model` value and the variables that suit a child to a provider. The address and token are not included. */
export function childModelEnv(
  settings: Settings,
  provider: ProviderName,
  model?: string,
): { model: string; env: Record<string, string> } {
  const { models } = settings.providers[provider];
  const configured = provider === 'glm' ? [...models, settings.flashModel] : models;
  // A caller who writes `glm-5.3` means the configured `glm-5.3[1m]`, window included.
  const named = configured.find((name) => !model || upstreamName(name) === model) ?? model ?? '';
  const { window, output } = limitsOf(settings, provider, named);
  // The suffix would override the user's window.
  const main = settings.contextTokens ? upstreamName(named) : named;
  // Z.ai's models have no medium effort.
  const effort = settings.effort === 'medium' && knownModel(main) ? 'high' : settings.effort;
  return {
    model: main,
    env: {
      ANTHROPIC_DEFAULT_OPUS_MODEL: main,
      ANTHROPIC_DEFAULT_SONNET_MODEL: main,
      ANTHROPIC_DEFAULT_HAIKU_MODEL: provider === 'glm' ? settings.flashModel : main,
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(Math.max(window, LEAST_WINDOW)),
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: String(output),
      ...(window > 200_000 && { CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(Math.min(window, 1_000_000)) }),
      ...(effort && { CLAUDE_CODE_EFFORT_LEVEL: effort, CLAUDE_CODE_ALWAYS_ENABLE_EFFORT: '1' }),
      // Only the relay retries and times out, so a request may wait in its queue for as long as it takes.
      CLAUDE_CODE_MAX_RETRIES: '0',
      API_TIMEOUT_MS: NEVER_MS,
      API_FORCE_IDLE_TIMEOUT: '0',
      CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS: NEVER_MS,
      CLAUDE_STREAM_IDLE_TIMEOUT_MS: NEVER_MS,
    },
  };
}
