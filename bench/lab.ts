// What every measure needs: scratch folders, a scripted model, servers and a stopwatch.
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Script, startScriptedModel } from '../src/scripted/model.ts';
import { connect, constructedEnv, obedient } from '../test/support/client.ts';
import { commitAll, writeFiles } from '../test/support/folders.ts';

/** One line of the table. `met` is absent where there is no goal. */
export interface Row {
  measure: string;
  goal?: string;
  result: string;
  met?: boolean;
}

export const sourceFiles = (count: number) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, n) => [
      `src/m${Math.floor(n / 25)}/f${n}.js`,
      `export const v${n} = ${n};\n`.repeat(20),
    ]),
  );

export class Lab {
  readonly root = realpathSync(mkdtempSync(path.join(tmpdir(), 'gsa-bench-')));
  readonly #closers: (() => unknown)[] = [];

  folder(name: string): string {
    const folder = path.join(this.root, name);
    mkdirSync(folder, { recursive: true });
    return folder;
  }

  repository(name: string, fileCount: number): string {
    writeFiles(this.folder(name), sourceFiles(fileCount));
    return commitAll(this.folder(name));
  }

  /** Has `close` called when the lab closes. */
  defer(close: () => unknown): void {
    this.#closers.push(close);
  }

  async model(script: Script = obedient): Promise<string> {
    const model = await startScriptedModel(script);
    this.defer(model.close);
    return model.url;
  }

  /** A server with default settings but for `env`. */
  async server(workspace: string, modelUrl: string, more = {}) {
    const env = { ...constructedEnv(this.folder('home'), modelUrl), ...more };
    const server = await connect({ env, cwd: workspace });
    this.#closers.unshift(server.close);
    /** Calls a tool that starts runs, and insists that they complete. */
    const complete = async (tool: string, args: object) => {
      const reply = await server.call(tool, { ...args, wait_seconds: 600 });
      const short = (reply.runs ?? [reply]).find(({ state }) => state !== 'completed');
      if (short) throw new Error(`A run did not complete: ${JSON.stringify(short)}`);
      return reply;
    };
    return { ...server, env, complete };
  }

  async close(): Promise<void> {
    for (const close of this.#closers) await close();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Lets work that an earlier sample left behind, such as a spare that is starting, finish before the next. */
export const settle = () => sleep(700);

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Times pieces of work that happen once, by name. */
export function stopwatch() {
  const times: Record<string, number> = {};
  async function once<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    await settle();
    const start = performance.now();
    const result = await work();
    times[name] = performance.now() - start;
    return result;
  }
  return { times, once };
}

export const median = (samples: number[]) => samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)];

/** Times each piece of work in turn, round after round, and gives the medians. The first round only warms up. */
export async function interleave<Name extends string>(
  rounds: number,
  work: Record<Name, (round: number) => unknown>,
  between: () => unknown = settle,
): Promise<Record<Name, number>> {
  const samples = Object.keys(work).map((name) => ({ name, times: [] as number[] }));
  for (let round = 0; round <= rounds; round++) {
    for (const { name, times } of samples) {
      await between();
      times.push(await timed(() => work[name](round)));
    }
  }
  return Object.fromEntries(samples.map(({ name, times }) => [name, median(times.slice(1))])) as Record<Name, number>;
}

export const ms = (time: number) => `${time.toFixed(time < 20 ? 1 : 0)} ms`;

export const ratio = (measure: string, ours: number, theirs: number, goal?: number): Row => ({
  measure,
  goal: goal ? `at most ${goal}x` : undefined,
  result: `${(ours / theirs).toFixed(2)}x (${ms(ours)} against ${ms(theirs)})`,
  met: goal ? ours / theirs <= goal : undefined,
});

export const atMost = (measure: string, value: number, goal: number, unit: string, detail = ''): Row => ({
  measure,
  goal: `at most ${goal}${unit}`,
  result: `${Number(value.toFixed(value < 20 ? 2 : 0))}${unit}${detail && ` (${detail})`}`,
  met: value <= goal,
});
