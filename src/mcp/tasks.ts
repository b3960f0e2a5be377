// The tasks extension. A task is a wait that the host polls: each `tasks/get` looks at its runs, and nothing happens
// in between.
import {
  type CallToolResult,
  type InputResponses,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
  type ServerExtension,
} from '@modelcontextprotocol/server';
import {
  type CreateTaskParams,
  type DetailedTask,
  type Task,
  type TaskStore,
  TasksExtension,
  type TaskToolResult,
} from '@modelcontextprotocol/server/ext/tasks';
import type { Agents } from '../agents/index.ts';
import { LIMITS } from '../agents/limits.ts';
import { logFailure } from '../common/debug.ts';
import { unquote } from '../common/paths.ts';
import { setRecent } from '../common/recent.ts';
import { oneLine } from '../common/text.ts';
import { permissionOf } from '../run/state.ts';
import { runIdOf, runIdsIn } from '../store/ids.ts';
import type { RunRecord } from '../store/records.ts';
import type { Client } from './host.ts';
import type { Questions } from './questions.ts';
import { refusalOf, replyWith } from './reply.ts';
import { type Wait, waitForRun } from './wait.ts';

const POLL_MS = 500;
const FINISHED_KEPT = 100;
/** Claude Code takes ids of up to 128 characters. */
const RUNS_IN_ID = 8;
/** Claude Code ignores a task's further questions. */
const MOST_QUESTIONS = 16;

type State = Pick<Task, 'status' | 'statusMessage'> & { result?: object; inputRequests?: object };

interface Entry {
  wait: Wait;
  client: Client;
  task: DetailedTask;
  /** The keys of the questions that it has shown. */
  asked: Set<string>;
}

/**
 * Such as `8w5dfen3-1.4f9a1c`. The id is all that the parent sees of a new task, so it names the runs. That also lets
 * a later server answer for it.
 */
function taskIdFor(runs: RunRecord[]): string {
  const named = runs.slice(0, RUNS_IN_ID).map(runIdOf).join('+');
  return `${named}${runs.length > RUNS_IN_ID ? '+more' : ''}.${crypto.randomUUID().slice(0, 6)}`;
}

/** The runs as they stand, and whether a plain wait for them would go on. */
async function look(agents: Agents, { runs, until }: Wait) {
  const stop = new AbortController();
  // `onChange` is called only by a wait that is not over.
  const latest = await agents.waitFor(runs, { seconds: 30, until, signal: stop.signal, onChange: () => stop.abort() });
  return { runs: latest, goesOn: stop.signal.aborted };
}

export class Tasks implements TaskStore {
  readonly #extension = new TasksExtension(this);
  /** Without its check on `tools/call`, which `followsTasks` makes too. Adding it builds the older revisions' schemas. */
  readonly extension: ServerExtension = {
    id: this.#extension.id,
    setup: (context) => this.#extension.setup({ ...context, use() {} }),
  };
  readonly #working = new Map<string, Entry>();
  readonly #finished = new Map<string, Entry>();
  /** The wait that each request has ended, by the request's id. */
  readonly #ended = new Map<string, Wait>();

  constructor(
    private readonly loadAgents: () => Promise<Agents>,
    private readonly questions: Questions,
  ) {}

  /** Gives nothing for a wait that is already over. */
  async start(wait: Wait, request: ServerContext): Promise<TaskToolResult | undefined> {
    const agents = await this.loadAgents();
    const { runs, goesOn } = await look(agents, wait);
    if (!goesOn) return undefined;
    return {
      ...(await this.#extension.create(request, { context: { wait } })),
      statusMessage: agents.progressLine(runs),
    };
  }

  async create({ context, clientCapabilities: capabilities = {} }: CreateTaskParams): Promise<Task> {
    const wait = context?.wait as Wait;
    return this.#add(taskIdFor(wait.runs), wait, { capabilities }).task;
  }

  /** The reply that ends a wait, as a task or as a plain call. */
  conclude(agents: Agents, wait: Wait, runs: RunRecord[]): CallToolResult {
    for (const run of [...runs, ...agents.askingInTeams(runs)].filter(permissionOf)) {
      const requestId = String(permissionOf(run)?.request_id);
      const isWidest = wait.runs.length > (this.#ended.get(requestId)?.runs.length ?? 0);
      if (isWidest) setRecent(this.#ended, requestId, wait, LIMITS.queue);
    }
    return replyWith(wait.report(runs));
  }

  /** Of the waits that this request ended, the one for the most runs. Nothing watches those now. */
  waitEndedBy(requestId: string): Wait | undefined {
    return this.#ended.get(unquote(requestId).toLowerCase());
  }

  async get(taskId: string): Promise<DetailedTask> {
    const entry = await this.#find(taskId);
    if (!this.#working.has(taskId)) return entry.task;
    const state = await this.#stateOf(entry).catch(
      (error): State => ({ status: 'completed', result: refusalOf(error) }),
    );
    // It may have been cancelled meanwhile.
    if (this.#working.has(taskId)) this.#set(entry, state);
    return entry.task;
  }

  async update(taskId: string, answers: InputResponses): Promise<boolean> {
    const { asked } = await this.#find(taskId);
    for (const [key, answer] of Object.entries(answers)) if (asked.has(key)) this.questions.answer(key, answer);
    return true;
  }

  /** People stop a task to stop its work, which would otherwise land unseen. */
  async cancel(taskId: string): Promise<boolean> {
    const entry = await this.#find(taskId);
    if (!this.#working.has(taskId)) return true;
    const { runs, onlyWatches } = entry.wait;
    const statusMessage = onlyWatches
      ? 'The wait was cancelled, and the runs go on. glm_cancel stops them.'
      : 'Its unfinished agents were cancelled. glm_await shows what they changed.';
    this.#set(entry, { status: 'cancelled', statusMessage });
    if (!onlyWatches) await (await this.loadAgents()).cancelUnfinished(runs);
    return true;
  }

  async #stateOf({ wait, client, asked }: Entry): Promise<State> {
    const agents = await this.loadAgents();
    const { runs, goesOn } = await look(agents, wait);
    const inputRequests = this.questions.openFor(agents, runs, client);
    const keys = Object.keys(inputRequests);
    for (const key of keys) asked.add(key);
    if (!goesOn || asked.size > MOST_QUESTIONS)
      return { status: 'completed', result: this.conclude(agents, wait, runs) };
    const statusMessage = agents.progressLine(runs);
    return keys.length > 0
      ? { status: 'input_required', statusMessage, inputRequests }
      : { status: 'working', statusMessage };
  }

  #add(taskId: string, wait: Wait, client: Client): Entry {
    const now = new Date().toISOString();
    const times = { createdAt: now, lastUpdatedAt: now, ttlMs: null, pollIntervalMs: POLL_MS };
    const entry: Entry = { wait, client, task: { taskId, status: 'working', ...times }, asked: new Set() };
    setRecent(this.#working, taskId, entry, LIMITS.queue);
    return entry;
  }

  #set(entry: Entry, state: State): void {
    const { taskId, createdAt, ttlMs, pollIntervalMs } = entry.task;
    const lastUpdatedAt = new Date().toISOString();
    entry.task = { taskId, createdAt, lastUpdatedAt, ttlMs, pollIntervalMs, ...state } as DetailedTask;
    if (state.status === 'working' || state.status === 'input_required') return;
    this.#working.delete(taskId);
    setRecent(this.#finished, taskId, entry, FINISHED_KEPT);
  }

  /** A task that this process does not hold, as after `claude --resume`, becomes a wait for the runs in its id. */
  async #find(taskId: string): Promise<Entry> {
    const held = this.#working.get(taskId) ?? this.#finished.get(taskId);
    if (held) return held;
    const agents = await this.loadAgents();
    const found = Promise.all((runIdsIn(taskId) ?? []).map(async (id) => agents.findRun(id)));
    const runs = (await found.catch(logFailure('finding the runs of a task'))) ?? [];
    if (!runs[0]) {
      const message = `Unknown task "${oneLine(taskId, 130)}". glm_list shows the runs, and glm_await waits for them.`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    const wait = runs.length > 1 ? { runs, report: agents.reportRuns } : waitForRun(agents, runs[0]);
    return this.#add(taskId, { ...wait, seconds: Infinity, onlyWatches: true }, { capabilities: {} });
  }
}
