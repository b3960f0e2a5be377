import { addAbortListener } from 'node:events';
import path from 'node:path';
import * as z from 'zod';
import type { AgentChanges } from '../../changes/agent-changes.ts';
import { combine } from '../../changes/edits.ts';
import { statAt } from '../../changes/raw-path.ts';
import type { Recorder } from '../../changes/recorder.ts';
import { impose } from '../../changes/write.ts';
import { logFailure } from '../../common/debug.ts';
import { attempt } from '../../common/files.ts';
import { shortHash } from '../../common/hash.ts';
import { readRecord, writeRecord } from '../../store/files.ts';
import { verificationSchema } from '../../store/records.ts';
import type { Verification } from '../../verify/command.ts';
import type { Run } from '../run.ts';
import type { Site } from '../site/site.ts';
import type { Sites } from '../site/sites.ts';
import { type CheckParts, logCheck, runCheck } from './check.ts';

/** A result can depend on more than files, such as on a service that was down. */
const FRESH_MS = 3_600_000;

const stored = verificationSchema.extend({ at: z.number() });

/** The verification of one run's starting files. Disposing of it ends a check that is still running. */
export interface Baseline extends AsyncDisposable {
  command: string;
  /** Resolves when the workspace may change without affecting it. */
  copied: Promise<unknown>;
  /** Gives nothing if the check could not be run. Never rejects. */
  result: Promise<Verification | undefined>;
}

/** Runs each verification once on each set of starting files, however many runs start from them. */
export class Baselines {
  readonly #running = new Map<string, Promise<Verification>>();

  constructor(
    private readonly parts: CheckParts,
    private readonly sites: Sites,
  ) {}

  /** Starts once `begun` resolves, which is when the recorder has its first snapshot. A reader changes nothing to compare. */
  start(
    run: Run,
    site: Site,
    recorder: Recorder,
    changes: AgentChanges,
    begun: Promise<unknown>,
  ): Baseline | undefined {
    if (!this.#isWanted(run, site)) return undefined;
    const stop = new AbortController();
    const { signal } = stop;
    // Node never frees a signal from `AbortSignal.any` that has a listener, nor the run behind that.
    addAbortListener(run.endSignal, () => stop.abort(run.endSignal.reason));
    // What was carried into this run, such as a team's work or conflict markers, is part of what is judged.
    const earlier = changes.ledger.waiting.filter((work) => work.run < run.record.number);
    const variant = earlier.length < changes.ledger.waiting.length ? run.id : '';
    const waiting = combine(earlier);
    let onCopied = () => {};
    const copied = new Promise<void>((resolve) => {
      onCopied = resolve;
    });

    const check = async (file: string) => {
      const own = await this.sites.open(site.agent, false, run.record.createdAt, 'before');
      try {
        await this.sites.fill(own, signal);
        await impose(changes.objects, own.workFolder, waiting);
        onCopied();
        return this.#save(file, await runCheck(this.parts, run, own, signal));
      } finally {
        attempt(() => own.copy?.putAway());
      }
    };
    const find = async () => {
      await begun;
      const file = this.#fileFor(run, site, recorder, variant);
      if (!file) return undefined;
      const aborted = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
      // Another run's check ends with that run, and then this one takes it over.
      for (let other = this.#running.get(file); other && !signal.aborted; other = this.#running.get(file)) {
        onCopied();
        await Promise.race([other.catch(() => {}), aborted]);
      }
      signal.throwIfAborted();
      const known = attempt(() => readRecord(file, stored));
      if (known && known.at > Date.now() - FRESH_MS) return known;
      const running = check(file).finally(() => this.#running.delete(file));
      this.#running.set(file, running);
      return running;
    };
    const result = find().catch(logFailure('the baseline')).finally(onCopied);
    void result.then((found) => found && logCheck(run, found, 'baseline'));
    return {
      command: run.command,
      copied,
      result,
      [Symbol.asyncDispose]: async () => void (await Promise.all([stop.abort(), result])),
    };
  }

  /** Keeps a run's own result for whoever starts from its files, unless it rests on changes that stay behind. */
  offer(run: Run, site: Site, recorder: Recorder, result: Verification): void {
    const isRepeatable = recorder.recorded.notes.length === 0 || site.copy?.state.installed.length;
    const file = this.#isWanted(run, site) && isRepeatable && this.#fileFor(run, site, recorder);
    if (file) this.#save(file, result);
  }

  #isWanted(run: Run, site: Site): boolean {
    return this.parts.machine.settings.baseline && !site.readOnly && run.command !== 'true';
  }

  /** Named for all that the result depends on: the latest snapshot, what that leaves out, the command and the settings. */
  #fileFor(run: Run, { copy }: Site, { snapshots }: Recorder, variant = ''): string | undefined {
    if (!snapshots?.latest) return undefined;
    const { settings, layout } = this.parts.machine;
    const untracked = snapshots.latest.untracked.flatMap(([entry, kind]) => {
      const stats = kind !== 'cache' && statAt(snapshots.project.root, entry);
      return stats ? [entry, stats.ino, stats.mtimeMs] : [];
    });
    const installer = copy?.state.installed.length ? run.agent.id : '';
    const key = shortHash(JSON.stringify([snapshots.latest.tree, untracked, installer, run.command, settings.env]));
    return path.join(layout.workspace(run.agent.workspace).baselines, `${key}${variant}.json`);
  }

  #save(file: string, result: Verification): Verification {
    attempt(() => writeRecord(file, stored.parse({ ...result, at: Date.now() })));
    return result;
  }
}
