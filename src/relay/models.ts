import type { ProviderName } from '../settings/schema.ts';
import type { Settings } from '../settings/settings.ts';
import { upstreamName } from './messages.ts';

interface Model {
  window: number;
  output: number;
  pictures: boolean;
  /** USD per million tokens. Cache writes count as input. Hosted NIM lists no prices. */
  price?: { input: number; cached: number; output: number };
}

const FLAGSHIP_PRICE = { input: 1.4, cached: 0.26, output: 4.4 };

/** As listed in January 2027. */
const MODELS = new Map<string, Model>(
  Object.entries({
    'glm-5.4': { window: 1_000_000, output: 131_072, pictures: true, price: FLAGSHIP_PRICE },
    'glm-5.3': { window: 1_000_000, output: 131_072, pictures: false, price: FLAGSHIP_PRICE },
    'glm-5.3-flash': {
      window: 1_000_000,
      output: 131_072,
      pictures: true,
      price: { input: 0.15, cached: 0.03, output: 0.5 },
    },
    'glm-4.7': { window: 200_000, output: 131_072, pictures: false, price: { input: 0.6, cached: 0.11, output: 2.2 } },
    'minimaxai/minimax-m3.1-flash': { window: 262_144, output: 262_144, pictures: true },
    'moonshotai/kimi-k3.1-pro': { window: 1_048_576, output: 65_536, pictures: true },
    'nvidia/nemotron-3-nano-omni-30b-a3b-reasoning': { window: 256_000, output: 65_536, pictures: true },
    'nvidia/nemotron-3-ultra-550b-a55b': { window: 1_000_000, output: 65_536, pictures: false },
    'nvidia/nemotron-3.5-bolt-e4b': { window: 65_536, output: 65_536, pictures: false },
    'nvidia/nemotron-3.5-lightning-30b-a3b': { window: 1_048_576, output: 1_048_576, pictures: false },
    'nvidia/nemotron-3.5-super-vl-120b-a12b': { window: 1_048_576, output: 131_072, pictures: true },
    'poolside/laguna-xs-2.1': { window: 262_144, output: 16_384, pictures: false },
    'qwen/qwen4-35b-a3b': { window: 1_048_576, output: 1_048_576, pictures: true },
    'stepfun-ai/step-5-preview': { window: 1_048_576, output: 1_048_576, pictures: true },
    'thinkingmachines/inkling-2-mini': { window: 1_048_576, output: 65_536, pictures: false },
    'thinkingmachines/inkling-2-small': { window: 1_048_576, output: 131_072, pictures: true },
    'z-ai/glm-5.3-flash': { window: 1_000_000, output: 131_072, pictures: true },
  }),
);

/** For a model outside the table: Claude Code's own assumptions, and what chat servers commonly allow. */
const ASSUMED = { glm: { window: 200_000, output: 32_000 }, nim: { window: 131_072, output: 16_384 } };

export const knownModel = (name: string): Model | undefined => MODELS.get(upstreamName(name).toLowerCase());

/** The window and the output limit to work with, in tokens: the user's, or else the model's. */
export function limitsOf(settings: Settings, provider: ProviderName, name: string) {
  const model = knownModel(name) ?? ASSUMED[provider];
  const window = settings.contextTokens ?? (upstreamName(name) === name ? model.window : 1_000_000);
  // Many servers count the output limit against the window, so it must leave room for the prompt.
  return {
    window,
    output: settings.providers[provider].maxOutputTokens ?? Math.min(model.output, Math.floor(window / 4)),
  };
}
