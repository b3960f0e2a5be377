// What the `sampling` and `elicitation` supervisors ask the host.
import { EventEmitter } from 'node:events';
import { type InputRequest, type InputRequests, inputRequired } from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Agents } from '../agents/index.ts';
import type { Host } from '../guard/supervisor/tiers.ts';
import type { AgentRecord, RunRecord } from '../store/records.ts';
import type { Client } from './host.ts';

const SAMPLED = z.object({ content: z.object({ text: z.string().default('') }) });
const ELICITED = z.object({ action: z.string(), content: z.looseObject({}).nullish() });

type Asker = Pick<AgentRecord, 'id' | 'team'>;

interface Question {
  /** The agent that asks, or its team: a wait for one member also waits for the others, and for their merge. */
  group: string;
  request: InputRequest;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

const groupOf = ({ id, team }: Asker) => team ?? id;
export const isSampling = ({ method }: InputRequest) => method === 'sampling/createMessage';
const offersSampling = ({ capabilities }: Client) => Boolean(capabilities.sampling);
/** A capability that names no mode stands for forms. */
const offersForms = ({ capabilities: { elicitation } }: Client) =>
  Boolean(elicitation && (elicitation.form || !elicitation.url));

/** What `client` offers to a supervisor. `ask` gets a request to it, and gives its unchecked answer. */
export function supervisorHost(
  client: Client,
  ask: (request: InputRequest, signal: AbortSignal) => Promise<unknown>,
): Host {
  const sample: Host['sample'] = async (systemPrompt, text, signal) => {
    const messages = [{ role: 'user' as const, content: { type: 'text' as const, text } }];
    const request = inputRequired.createMessage({ systemPrompt, messages, maxTokens: 200 });
    return SAMPLED.parse(await ask(request, signal)).content.text;
  };
  const confirm: Host['confirm'] = async (message, signal) => {
    const request = inputRequired.elicit({
      message,
      requestedSchema: {
        type: 'object',
        properties: { allow: { type: 'boolean', title: 'Allow this call' } },
        required: ['allow'],
      },
    });
    const { action, content } = ELICITED.parse(await ask(request, signal));
    return action === 'accept' && content?.allow === true;
  };
  return { sample: offersSampling(client) ? sample : undefined, confirm: offersForms(client) ? confirm : undefined };
}

/**
 * On 2026-07-28 a server sends no requests. A question stays here until a call or task that waits for its agent
 * takes it to the host as `input_required`, or until the supervisor's time is up.
 */
export class Questions extends EventEmitter<{ asked: [] }> {
  readonly #open = new Map<string, Question>();

  constructor() {
    super();
    this.setMaxListeners(0);
  }

  async ask(agent: Asker, request: InputRequest, signal: AbortSignal): Promise<unknown> {
    const key = crypto.randomUUID();
    try {
      return await new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason));
        this.#open.set(key, { group: groupOf(agent), request, resolve, reject });
        this.emit('asked');
      });
    } finally {
      this.#open.delete(key);
    }
  }

  /** The open questions that a wait for these runs can put to `client`. */
  openFor({ store }: Agents, runs: RunRecord[], client: Client): InputRequests {
    const groups = this.#open.size > 0 ? runs.map(({ agentId }) => groupOf(store.agent(agentId))) : [];
    const isFor = ({ group, request }: Question) =>
      groups.includes(group) && (isSampling(request) ? offersSampling : offersForms)(client);
    return Object.fromEntries([...this.#open].flatMap(([key, each]) => (isFor(each) ? [[key, each.request]] : [])));
  }

  /** Without an answer, the next supervisor is asked. A question that is no longer open is passed over. */
  answer(key: string, answer: unknown): void {
    const question = this.#open.get(key);
    this.#open.delete(key);
    if (answer === undefined) question?.reject(new Error('The host gave no answer.'));
    else question?.resolve(answer);
  }
}
