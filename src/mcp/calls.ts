import {
  type CallToolResult,
  type InputRequest,
  type InputRequests,
  type InputRequiredResult,
  inputRequired,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Agents } from '../agents/index.ts';
import { logFailure } from '../common/debug.ts';
import { Refusal } from '../common/errors.ts';
import { setRecent } from '../common/recent.ts';
import type { Host } from '../guard/supervisor/tiers.ts';
import type { Settings } from '../settings/settings.ts';
import type { AgentRecord } from '../store/records.ts';
import { type Client, clientOf, followsTasks, longestCall } from './host.ts';
import { progressOn } from './progress.ts';
import { isSampling, Questions, supervisorHost } from './questions.ts';
import { replyWith } from './reply.ts';
import { HostFolder, ROOTS } from './roots.ts';
import { Tasks } from './tasks.ts';
import type { Tool } from './tool.ts';
import { isWait, type Wait } from './wait.ts';

const ROOTS_ANSWER_MS = 3000;
/** The supervisor's own time limit ends its requests, through their signal. */
const NO_TIMEOUT = 2 ** 31 - 1;
/** The SDK's client gives up on a call after ten rounds of `input_required`. */
const MOST_ROUNDS = 8;
const SUSPENDED_KEPT = 200;

/** One tool call. On 2026-07-28 it spans several requests, as the host sends it again with each answer. */
interface Call {
  /** When the host must have its reply. */
  deadline: number;
  rounds: number;
  /** The keys of what the last round asked. */
  asked: string[];
  /** Set once the tool has run. */
  wait?: Wait;
}

type Reply = CallToolResult | InputRequiredResult;

/** Serves the tool calls of one connection. */
export class Calls {
  /** Set on the revisions before 2026-07-28, where the host can be sent requests through it. */
  legacyServer?: Server;
  readonly tasks: Tasks;
  readonly #questions = new Questions();
  readonly #folder: HostFolder;
  /** The calls that the host is to send again, by `requestState`. */
  readonly #suspended = new Map<string, Call>();
  #latestClient: Client = { capabilities: {} };

  constructor(
    private readonly settings: Settings,
    private readonly loadAgents: () => Promise<Agents>,
  ) {
    this.tasks = new Tasks(loadAgents, this.#questions);
    this.#folder = new HostFolder(settings);
  }

  /** What the host offers to the supervisor of this agent. */
  hostFor(agent: AgentRecord): Host {
    const ask = (request: InputRequest, signal: AbortSignal) =>
      this.legacyServer?.request(request, z.looseObject({}), { signal, timeout: NO_TIMEOUT }) ??
      this.#questions.ask(agent, request, signal);
    return supervisorHost(this.#latestClient, ask);
  }

  async serve(tool: Tool, args: Record<string, unknown>, request: ServerContext): Promise<Reply> {
    const client = clientOf(request, this.legacyServer);
    this.#latestClient = client;
    const answers = request.mcpReq.inputResponses ?? {};
    const call = this.#resume(request) ?? {
      deadline: Date.now() + longestCall(client, this.settings) * 1000,
      rounds: 0,
      asked: [],
    };
    if (call.wait) {
      for (const key of call.asked) this.#questions.answer(key, answers[key]);
      return this.#waitPlainly(call, call.wait, client, request);
    }

    const isInHostFolder = 'workspace' in tool.schema.shape && this.#folder.decides(args.workspace, client);
    if (isInHostFolder) {
      if (!this.legacyServer && call.rounds === 0) return this.#suspend(call, { roots: inputRequired.listRoots() });
      const asking = this.legacyServer?.request({ method: 'roots/list' }, ROOTS, { timeout: ROOTS_ANSWER_MS });
      this.#folder.update(asking ? await asking.catch(logFailure('asking for roots')) : answers.roots, client);
    }

    const tasks = !this.legacyServer && followsTasks(request, this.settings) ? this.tasks : undefined;
    const findWorkspace = (given?: string) => (isInHostFolder ? this.#folder.resolve(given) : given);
    const wait = await tool.call(args, { agents: await this.loadAgents(), findWorkspace, tasks });
    if (!isWait(wait)) return replyWith(wait);

    const task = wait.seconds > 0 && (await tasks?.start(wait, request));
    if (task) return task;
    const deadline = Math.min(call.deadline, Date.now() + (tasks ? 0 : wait.seconds * 1000));
    return this.#waitPlainly({ ...call, deadline, wait }, wait, client, request);
  }

  /** Waits within the request. That ends early if the host cancels it, or has to be asked something. */
  async #waitPlainly(call: Call, wait: Wait, client: Client, request: ServerContext): Promise<Reply> {
    const agents = await this.loadAgents();
    const open = () => this.#questions.openFor(agents, wait.runs, client);
    // A host whose model fails drops the call without telling us. A person may only be slow, and is asked again.
    for (const [key, question] of Object.entries(open())) {
      const wasDropped = isSampling(question) && [...this.#suspended.values()].some(({ asked }) => asked.includes(key));
      if (wasDropped) this.#questions.answer(key, undefined);
    }
    const hasQuestions = () => Object.keys(open()).length > 0;
    const stop = new AbortController();
    const stopIfAsked = () => hasQuestions() && stop.abort();
    this.#questions.on('asked', stopIfAsked);
    using _ = { [Symbol.dispose]: () => void this.#questions.off('asked', stopIfAsked) };
    using progress = progressOn(request, agents);
    stopIfAsked();

    const runs = await agents.waitFor(wait.runs, {
      seconds: (call.deadline - Date.now()) / 1000,
      until: wait.until,
      signal: AbortSignal.any([request.mcpReq.signal, stop.signal]),
      onChange: progress.onChange,
    });
    const canAsk = call.rounds < MOST_ROUNDS && !request.mcpReq.signal.aborted;
    return canAsk && hasQuestions() ? this.#suspend(call, open()) : this.tasks.conclude(agents, wait, runs);
  }

  #suspend(call: Call, inputRequests: InputRequests): InputRequiredResult {
    const requestState = crypto.randomUUID();
    const suspended = { ...call, rounds: call.rounds + 1, asked: Object.keys(inputRequests) };
    setRecent(this.#suspended, requestState, suspended, SUSPENDED_KEPT);
    return inputRequired({ inputRequests, requestState });
  }

  /** A state that is not known is refused, since running the tool again could start its work twice. */
  #resume({ mcpReq }: ServerContext): Call | undefined {
    const state = mcpReq.requestState<string>();
    if (state === undefined) return undefined;
    const call = this.#suspended.get(state);
    if (this.#suspended.delete(state)) return call;
    throw new Refusal(
      'This requestState is unknown or was already used. glm_list shows whether the call started a run.',
    );
  }
}
