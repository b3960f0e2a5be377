import { customAlphabet } from 'nanoid';
import { unquote } from '../common/paths.ts';

/** No letters that pass for one another, and one case, since ids name folders. */
export const newAgentId = customAlphabet('abcdefghjkmnpqrstuvwxyz23456789', 8);

export const isAgentId = (name: string): boolean => /^[a-z0-9]{1,32}$/.test(name);

export const runIdOf = (run: { agentId: string; number: number }): string => `${run.agentId}-${run.number}`;

/** Reads an agent's id or a run's. Anything else gives `undefined`, so an id never names a path of its own choosing. */
export function parseId(text: string): { agentId: string; number?: number } | undefined {
  const [, agentId, number] = /^([a-z0-9]{1,32})(?:-(\d{1,9}))?$/.exec(unquote(text).toLowerCase()) ?? [];
  return agentId ? { agentId, number: number ? Number(number) : undefined } : undefined;
}
