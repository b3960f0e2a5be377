import * as z from 'zod';
import { readRecord, writeRecord } from '../store/files.ts';
import type { Ledger } from '../store/ledger.ts';
import type { Changeset } from './edits.ts';
import { below, type RawPath } from './raw-path.ts';
import type { Snapshots } from './snapshots.ts';

/** What a run has changed so far, relative to its workspace. */
export interface Recorded {
  changes: Changeset;
  /** New files that are too large to store. */
  large: RawPath[];
  /** Sentences for the parent. */
  notes: string[];
}

export const NOTHING_RECORDED: Recorded = { changes: { edits: [], folders: [] }, large: [], notes: [] };

/** Puts what one run changes into its agent's ledger. Calls never overlap, except `beforeCall` and `afterCall`. */
export interface Recorder {
  readonly recorded: Recorded;
  readonly snapshots?: Snapshots;
  /** Runs while the model thinks. No tool call starts before it has resolved. */
  beginTurn(): Promise<void>;
  /** Before a call that can write. */
  beforeCall?(id: string): Promise<void>;
  /** After that call, or without an id when none can be running. */
  afterCall?(id?: string): Promise<void>;
  /** When the child's commands have ended. */
  endTurn(): Promise<void>;
  /**
   * What a check writes is not the run's work, unless it rewrites that work, as a formatter does. Then the files that
   * passed are the ones to land or undo.
   */
  duringCheck<Result>(check: () => Promise<Result>): Promise<Result>;
}

/** The files that an agent added. They stay its own to edit, even if git ignores them. */
export const ownFiles = ({ landed, waiting }: Ledger, prefix: RawPath): RawPath[] =>
  [...landed, ...waiting].flatMap(({ edits }) => edits.flatMap(({ path, from }) => (from ? [] : below(prefix, path))));

/** A path relative to the workspace, or false for one outside it. */
export const withoutPrefix = (prefix: RawPath, path: RawPath): RawPath | false =>
  prefix ? path.startsWith(`${prefix}/`) && path.slice(prefix.length + 1) : path;

/** Keeps the state that a recording starts from, so that another process can finish it after a crash. */
export const saveBase = (file: string, base: object): void => writeRecord(file, base);

export const loadBase = <Base>(file: string): Base | undefined => readRecord(file, z.custom<Base>());
