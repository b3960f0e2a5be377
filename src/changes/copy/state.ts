import path from 'node:path';
import * as z from 'zod';
import { attempt } from '../../common/files.ts';
import { readRecord, writeRecord } from '../../store/files.ts';
import type { RawPath } from '../raw-path.ts';
import type { Mirrored } from './mirror.ts';
import type { Overlay } from './overlays.ts';

/** What the next process needs to know of a copy. No child can reach the file that holds it. */
export interface CopyState {
  /** Whether the sandbox shows it at the project's own path. Otherwise it is a clone. */
  isMounted: boolean;
  overlays: Overlay[];
  readOnly: RawPath[];
  /** Absent while it is empty. */
  filled?: Mirrored;
  /** Folders of dependencies that the agent has changed. Its next run keeps them, unless the user's change. */
  installed: RawPath[];
  /** What was last moved out for a turn. */
  withheld?: RawPath[];
  /** The process that last used it. */
  owner?: string;
  isCostly?: boolean;
  /** Set when it holds nothing that its agent needs, so that another may take its files. */
  isSpent?: boolean;
  /** Set when no child stands in it any more. */
  isReleased?: boolean;
}

const stateFile = (folder: string) => path.join(folder, 'copy.json');

export const readCopyState = (folder: string): CopyState | undefined =>
  attempt(() => readRecord(stateFile(folder), z.custom<CopyState>()));

export const saveCopyState = (folder: string, state: CopyState): void => writeRecord(stateFile(folder), state);
