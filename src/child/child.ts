import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.ts';
import { tail } from '../common/text.ts';
import type { ProcessTree } from '../process/processes.ts';
import { LineSplitter } from './lines.ts';
import {
  type ChildEvent,
  initialize,
  type Permission,
  parseLine,
  permissionAnswer,
  type ToolCall,
  unsupported,
  userMessage,
} from './protocol.ts';
import { answerToolRequest, parseToolRequest, TOOL_SERVER } from './tool-server.ts';
import { isServed } from './tools.ts';

const LINE_LIMIT = 32 * 2 ** 20;
const START_TIMEOUT_MS = 60_000;
const LEAVE_MS = 200;

export type Activity = Extract<ChildEvent, { type: 'message' | 'call' | 'result' }>;

export interface TurnListener {
  /** Decides a tool call before it runs. A rejection denies it. */
  permit(call: ToolCall): Promise<Permission>;
  /** Carries out a permitted call of a tool that the server supplies. A rejection is the tool's error. */
  serve?(call: ToolCall): Promise<string>;
  /** Must not throw. */
  observe(activity: Activity): void;
}

/** How a turn ended: with the model's answer, with an error that the child reported, or with the child gone. */
export interface TurnEnd {
  kind: 'answer' | 'error' | 'crash';
  text: string;
}

interface Turn {
  listener: TurnListener;
  unanswered: Set<string>;
  /** The permitted calls that `serve` has yet to carry out, by id. */
  toServe: Map<string, ToolCall>;
  resolve(end: TurnEnd): void;
}

/** One `claude` process, from its handshake through any number of turns. */
export class Child {
  /** Resolves once its own processes are known, which tells them from those that its commands start. */
  #marked?: Promise<void>;
  #turn?: Turn;
  #stderr = '';
  #stopped?: Promise<void>;
  readonly #startTimer = setTimeout(() => this.#fail('claude did not start within a minute.'), START_TIMEOUT_MS);

  constructor(
    private readonly tree: ProcessTree,
    systemPrompt: string,
    readonly tools: string[] = [],
  ) {
    const lines = new LineSplitter(LINE_LIMIT, (line, whole) => this.#onLine(line, whole));
    tree.stdout.on('data', (chunk: Buffer) => lines.push(chunk));
    tree.stderr.on('data', (chunk: Buffer) => {
      this.#stderr = tail(this.#stderr + chunk, 8000);
    });
    void tree.exited.then(({ code, signal, error }) => {
      const exit = `claude exited with ${signal ?? `code ${code}`}. ${this.#complaint()}`.trim();
      this.#fail(error ? `claude could not be started: ${error}.` : exit);
    });
    const hello = initialize(systemPrompt);
    this.#send({ ...hello, request: { ...hello.request, sdkMcpServers: [TOOL_SERVER] } });
  }

  get alive(): boolean {
    return !this.#stopped && this.tree.running;
  }

  /** Sends a message, and resolves when the child has answered it and any that `steer` added. Never rejects. */
  turn(text: string, listener: TurnListener, messageId?: string): Promise<TurnEnd> {
    if (this.#stopped) return Promise.resolve({ kind: 'crash', text: `claude is not running. ${this.#complaint()}` });
    return new Promise((resolve) => {
      this.#turn = { listener, unanswered: new Set(), toServe: new Map(), resolve };
      this.steer(text, messageId);
    });
  }

  /** Adds a message to the turn in flight. False when there is none. */
  steer(text: string, uuid: string = randomUUID()): boolean {
    if (!this.#turn) return false;
    this.#turn.unanswered.add(uuid);
    this.#send(userMessage(uuid, text));
    return true;
  }

  /** Ends whatever its commands have left running. */
  endCommands(): Promise<void> {
    return this.alive ? this.tree.endCommands() : this.stop();
  }

  /** Ends the turn in flight and the whole process tree. */
  stop(): Promise<void> {
    this.#stopped ??= this.#shutDown(this.alive && !this.#turn);
    clearTimeout(this.#startTimer);
    this.#end({ kind: 'crash', text: 'claude was stopped.' });
    return this.#stopped;
  }

  /** An idle child leaves by itself when its input ends, which in a sandbox spares the search for its processes. */
  async #shutDown(idle: boolean): Promise<void> {
    if (idle) {
      this.tree.stdin.end();
      await Promise.race([this.tree.exited, sleep(LEAVE_MS)]);
    }
    await this.tree.end();
  }

  #complaint(): string {
    return this.#stderr.replace(/^.*unrecognized_model.*$/gm, '').trim();
  }

  #send(message: object): void {
    this.tree.stdin.write(`${JSON.stringify(message)}\n`);
  }

  #end(end: TurnEnd): void {
    this.#turn?.resolve(end);
    this.#turn = undefined;
  }

  #fail(text: string): void {
    this.#end({ kind: 'crash', text });
    void this.stop();
  }

  #onLine(line: string, whole: boolean): void {
    const request = whole && parseToolRequest(line);
    if (request) void answerToolRequest(request, this.tools, (id) => this.#serve(id)).then((to) => this.#send(to));
    else if (whole) for (const event of parseLine(line)) this.#onEvent(event);
    // Junk and a message can be done without. A lost request or result would leave both sides waiting.
    else if (/^\{(?!"type":"(user|assistant|system)")/.test(line)) this.#fail('claude sent a line of over 32 MB.');
  }

  #onEvent(event: ChildEvent): void {
    if (event.type === 'ready') this.#onReady();
    else if (event.type === 'request') void this.#answer(event.requestId, event.call);
    else if (event.type === 'end') this.#onEnd(event);
    else this.#turn?.listener.observe(event);
  }

  #onReady(): void {
    clearTimeout(this.#startTimer);
    this.#marked ??= this.tree.markReady();
  }

  async #answer(requestId: string, call: ToolCall | undefined): Promise<void> {
    if (!call) return this.#send(unsupported(requestId));
    const decided = this.#turn?.listener.permit(call) ?? Promise.reject(new Error('no run is in progress'));
    const permission = await decided.catch((error) => ({ allow: false, reason: `Denied: ${messageOf(error)}` }));
    await this.#marked;
    if (permission.allow && isServed(call.tool)) this.#turn?.toServe.set(call.id, call);
    if (!this.#stopped) this.#send(permissionAnswer(requestId, call, permission));
  }

  /** What runs is the call that was permitted, once, whatever the request says of it. */
  async #serve(id: string): Promise<string> {
    const { toServe, listener } = this.#turn ?? {};
    const call = toServe?.get(id);
    toServe?.delete(id);
    if (!call || !listener?.serve) throw new Error('This call did not pass the guard.');
    return listener.serve(call);
  }

  #onEnd({ text, failed, answered }: Extract<ChildEvent, { type: 'end' }>): void {
    const unanswered = this.#turn?.unanswered;
    if (!unanswered) return;
    for (const uuid of answered ?? [...unanswered]) unanswered.delete(uuid);
    // A message that came too late to join this turn starts another.
    if (!failed && unanswered.size > 0) return;
    this.#end({ kind: failed ? 'error' : 'answer', text });
    if (unanswered.size > 0) void this.stop();
  }
}
