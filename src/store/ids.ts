import { customAlphabet } from 'nanoid';
import { unquote } from '../common/paths.ts';

/** No letters that pass for one another, and one case, since ids name folders. */
export const newAgentId = customAlphabet('abcdefghjkmnpqrstuvwxyz23456789', 8);

export const isAgentId = (name: string): boolean => /^[a-z0-9]{1,32}$/.test(name);

export const runIdOf = (run: { agentId: string; number: number }): string => `${run.agentId}-${run.number}`;

/** The runs that an MCP task's id names, if it names them all. */
export const runIdsIn = (taskId: string): string[] | undefined =>
  /^(\w+-\d+(?:\+\w+-\d+){0,7})\.[\da-f]{6}$/.exec(taskId)?.[1]?.split('+');

/** Reads the id of an agent, a run or one run's task. Anything else gives `undefined`, so an id never names a path. */
export function parseId(text: string): { agentId: string; number?: number } | undefined {
  const [, agentId, number] =
    /^([a-z0-9]{1,32})(?:-(\d{1,9})(?:\.[\da-f]{6})?)?$/.exec(unquote(text).toLowerCase()) ?? [];
  return agentId ? { agentId, number: number ? Number(number) : undefined } : undefined;
}
