import * as z from 'zod';
import { knownModel } from './models.ts';

export interface Tokens {
  /** Without those read from or written to the cache. */
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
}

export interface Usage extends Tokens {
  /** Model replies completed. */
  steps: number;
  /** The list-price equivalent. Absent when a model without a known price was used. */
  cost_usd?: number;
}

/** A count from a provider, which may be missing or null. */
export const tokenCount = z.number().nonnegative().catch(0);

export const noTokens = (): Tokens => ({ input: 0, output: 0, cache_read: 0, cache_write: 0 });

export const noUsage = (): Usage => ({ ...noTokens(), steps: 0 });

export const totalTokens = (tokens: Tokens): number =>
  tokens.input + tokens.output + tokens.cache_read + tokens.cache_write;

/** A rough count, for where the provider gives none. */
export const estimateTokens = (characters: number): number => Math.ceil(characters / 4);

/** Like `estimateTokens`, but an image counts for about what it costs, not for the length of its encoding. */
export const estimateRequest = (json: Buffer): number =>
  estimateTokens(json.toString().replace(/(;base64,|"data":")[\w+/=]+/g, ' '.repeat(6000)).length);

/** Prices have two decimals a million tokens, so eight decimals lose only floating-point noise. */
const rounded = (usd: number) => Math.round(usd * 1e8) / 1e8;

export function priced(model: string, tokens: Tokens, steps: number): Usage {
  const price = knownModel(model)?.price;
  if (!price) return { ...tokens, steps };
  const input = (tokens.input + tokens.cache_write) * price.input + tokens.cache_read * price.cached;
  return { ...tokens, steps, cost_usd: rounded((input + tokens.output * price.output) / 1e6) };
}

/** The sum has a cost only if every part that used tokens has one: a partial cost would read as the whole. */
export function addUsage(a: Usage, b: Usage): Usage {
  const costs = [a, b].filter((part) => part.cost_usd !== undefined || totalTokens(part) > 0);
  const known = costs.length > 0 && costs.every((part) => part.cost_usd !== undefined);
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cache_read: a.cache_read + b.cache_read,
    cache_write: a.cache_write + b.cache_write,
    steps: a.steps + b.steps,
    ...(known && { cost_usd: rounded((a.cost_usd ?? 0) + (b.cost_usd ?? 0)) }),
  };
}

export const sumUsage = (parts: Usage[]): Usage => parts.reduce(addUsage, noUsage());
