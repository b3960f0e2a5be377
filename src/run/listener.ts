import type { Activity, TurnListener } from '../child/child.ts';
import type { Permission, ToolCall } from '../child/protocol.ts';
import { oneLine } from '../common/text.ts';
import { Halt } from './halt.ts';
import { LoopDetector } from './loops.ts';
import type { Run } from './run.ts';

/** What a call acts on. The child's own description of it is left out. */
export const describeCall = ({ tool, input }: Omit<ToolCall, 'id'>) =>
  `${tool}: ${input.command ?? input.file_path ?? input.pattern ?? ''}`;

/** Claude Code rejects a malformed call by itself, with an error. Any other result means that the tool ran. */
const ran = ({ failed, text }: { failed: boolean; text: string }) => !failed || /^Exit code \d/.test(text);

interface CallHandlers {
  decide(call: ToolCall): Promise<Permission>;
  /** Has a notice reach the model with that call's result. */
  tell?(id: string, notice: string): void;
  afterCall?(id: string, output: string): void;
}

/** Follows one turn: writes the transcript, and halts the run on a loop or on a call that escaped the guard. */
export class Listener implements TurnListener {
  /** The model's latest words, which stand as the result if the turn is cut short. */
  lastMessage?: string;
  readonly #calls = new Map<string, ToolCall>();
  readonly #allowed = new Set<string>();
  readonly #loops = new LoopDetector();

  constructor(
    private readonly run: Run,
    private readonly handlers: CallHandlers,
  ) {}

  get usedTools(): boolean {
    return this.#allowed.size > 0;
  }

  async permit(call: ToolCall): Promise<Permission> {
    this.#announce(call);
    const permission = await this.handlers.decide(call);
    if (permission.allow) this.#allowed.add(call.id);
    return permission;
  }

  observe(activity: Activity): void {
    if (activity.type === 'call') this.#announce(activity);
    else this.run.log(activity);
    if (activity.type === 'message') this.lastMessage = activity.text;
    if (activity.type === 'result') this.#onResult(activity);
  }

  #announce({ id, tool, input }: ToolCall): void {
    if (this.#calls.has(id)) return;
    this.#calls.set(id, { id, tool, input });
    this.run.log({ type: 'call', id, tool, input });
    const warning = this.#loops.warningFor({ tool, input });
    if (warning) this.handlers.tell?.(id, warning);
    this.run.emit({ type: 'activity', activity: this.#describe({ tool, input }) });
  }

  #describe(call: Omit<ToolCall, 'id'>): string {
    return oneLine(this.run.clean(describeCall(call)), 100);
  }

  #onResult(result: Extract<Activity, { type: 'result' }>): void {
    const call = this.#calls.get(result.id) ?? { tool: 'A tool', input: {} };
    this.#calls.delete(result.id);
    this.run.emit({ type: 'activity' });
    this.handlers.afterCall?.(result.id, result.text);
    if (ran(result) && !this.#allowed.has(result.id)) {
      const cause = `claude ran a tool call without the guard's consent (${this.#describe(call)}), so the run was stopped.`;
      this.run.halt(new Halt('crashed', `${cause} Run \`gsa doctor\` to check this version of claude.`));
    } else if (this.#loops.see(call, result.text)) {
      const cause = `The same call had the same outcome ${this.#loops.limit} times (${this.#describe(call)}).`;
      this.run.halt(new Halt('loop', `${cause} Suggest another approach.`));
    }
  }
}
