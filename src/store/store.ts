import { existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import * as z from 'zod';
import { Refusal } from '../common/errors.ts';
import { namesIn } from '../common/files.ts';
import { oneLine } from '../common/text.ts';
import { appendLine, DamagedRecord, parseLines, readLines, readRecord, writeRecord, writing } from './files.ts';
import { isAgentId, parseId, runIdOf } from './ids.ts';
import type { Layout } from './layout.ts';
import { type Ledger, ledgerSchema } from './ledger.ts';
import {
  type AgentRecord,
  agentSchema,
  eventSchema,
  type RunKey,
  type RunRecord,
  runSchema,
  type TranscriptEvent,
  usageSchema,
} from './records.ts';
import { type TeamRecord, teamSchema } from './team.ts';

const usageEntry = z.object({ at: z.number(), model: z.string(), usage: usageSchema });
const handoffSchema = z.object({ at: z.number(), text: z.string() });

/** Reads and writes the records of one session root. Whoever writes an agent's records holds its claim. */
export class Store {
  readonly #places = new Map<string, string[]>();

  constructor(readonly layout: Layout) {}

  /** Every agent's id, the most recently used first. */
  recentAgents(): { id: string; usedAt: number }[] {
    return namesIn(this.layout.agents)
      .filter(isAgentId)
      .flatMap((id) => {
        const usedAt = statSync(this.layout.runs(id), { throwIfNoEntry: false })?.mtimeMs;
        return usedAt === undefined ? [] : [{ id, usedAt }];
      })
      .sort((a, b) => b.usedAt - a.usedAt);
  }

  findAgent(id: string): AgentRecord | undefined {
    const { record, runs } = this.layout.agent(id);
    const agent = readRecord(record, agentSchema);
    return (
      agent && {
        ...agent,
        runs: Math.max(1, ...namesIn(runs).map((name) => Number(/^(\d+)\.json$/.exec(name)?.[1] ?? 0))),
      }
    );
  }

  /** Whether an agent's workspace, or the one that it was started from, passes `test`. Neither ever changes. */
  belongsTo(id: string, test: (workspace: string) => boolean): boolean {
    const known =
      this.#places.get(id) ??
      [readRecord(this.layout.agent(id).record, agentSchema)].flatMap((agent) =>
        agent ? [agent.workspace, agent.origin] : [],
      );
    if (known.length > 0) this.#places.set(id, known);
    return known.some(test);
  }

  /** The agent that an id names: its own, or that of one of its runs. */
  agent(id: string): AgentRecord {
    const parsed = parseId(id);
    const agent = parsed && this.findAgent(parsed.agentId);
    if (agent) return agent;
    throw new Refusal(`Unknown id "${oneLine(id, 60)}". glm_list shows the recent agents and runs.`);
  }

  saveAgent({ runs: _, format: __, ...agent }: AgentRecord): void {
    writeRecord(this.layout.agent(agent.id).record, agent);
  }

  ledger(agentId: string): Ledger {
    return readRecord(this.layout.agent(agentId).ledger, ledgerSchema) ?? { waiting: [], landed: [] };
  }

  /** An empty ledger has no file, so dropping all changes works on a full disk. */
  saveLedger(agentId: string, ledger: Ledger): void {
    const file = this.layout.agent(agentId).ledger;
    if (Object.values(ledger).flat().some(Boolean)) writeRecord(file, ledger);
    else rmSync(file, { force: true });
  }

  team(id: string | undefined): TeamRecord | undefined {
    return id ? readRecord(this.layout.agent(id).team, teamSchema) : undefined;
  }

  saveTeam(team: TeamRecord): void {
    writeRecord(this.layout.agent(team.id).team, team);
  }

  close(agentId: string): void {
    const { closed } = this.layout.agent(agentId);
    writing(closed, () => writeFileSync(closed, ''));
  }

  isClosed(agentId: string): boolean {
    return existsSync(this.layout.agent(agentId).closed);
  }

  findRun({ agentId, number }: RunKey): RunRecord | undefined {
    return readRecord(this.layout.run(agentId, number).record, runSchema);
  }

  run(key: RunKey): RunRecord {
    const run = this.findRun(key);
    if (run) return run;
    throw new Refusal(`Unknown run "${runIdOf(key)}". glm_list shows each agent's latest run.`);
  }

  /** An agent's runs, the latest first, read as they are asked for. A damaged one costs only itself. */
  *runsBackwards(agentId: string, from: number): Generator<RunRecord> {
    for (let number = from; number > 0; number--) {
      try {
        const run = this.findRun({ agentId, number });
        if (run) yield run;
      } catch (error) {
        if (!(error instanceof DamagedRecord)) throw error;
      }
    }
  }

  runs(agent: AgentRecord): RunRecord[] {
    return [...this.runsBackwards(agent.id, agent.runs)].reverse();
  }

  saveRun(run: RunRecord): void {
    writeRecord(this.layout.run(run.agentId, run.number).record, run);
  }

  appendEvent({ agentId, number }: RunKey, event: TranscriptEvent): void {
    appendLine(this.layout.run(agentId, number).transcript, event);
  }

  transcript({ agentId, number }: RunKey): { total: number; slice(from?: number, to?: number): TranscriptEvent[] } {
    const file = this.layout.run(agentId, number).transcript;
    const lines = readLines(file);
    return { total: lines.length, slice: (from, to) => parseLines(file, lines.slice(from, to), eventSchema) };
  }

  /** Usage has a log of its own, which outlives pruned agents. */
  logUsage(run: RunRecord): void {
    for (const [model, usage] of Object.entries(run.usageByModel)) {
      appendLine(this.layout.usage, { at: run.activeAt, model, usage });
    }
  }

  usageLog(): z.output<typeof usageEntry>[] {
    return parseLines(this.layout.usage, readLines(this.layout.usage), usageEntry);
  }

  handoff(workspace: string): z.output<typeof handoffSchema> | undefined {
    return readRecord(this.layout.workspace(workspace).handoff, handoffSchema);
  }

  /** No text removes the note. */
  saveHandoff(workspace: string, text: string | undefined): void {
    const file = this.layout.workspace(workspace).handoff;
    if (text) writeRecord(file, { at: Date.now(), text });
    else rmSync(file, { force: true });
  }
}
