// Picks some files out of an agent's changes.
import path from 'node:path';
import { realPath, unquote } from '../common/paths.ts';
import type { Work } from '../store/ledger.ts';
import { type Changeset, select } from './edits.ts';
import { isWithin, type RawPath, toRaw } from './raw-path.ts';

/** Files and folders, relative to the workspace. Without a list, all are meant. */
export type Paths = RawPath[] | undefined;

export function pathsIn(workspace: string, typed: string[] = []): Paths {
  const paths = typed.map(unquote).map((each) => {
    const file = path.resolve(workspace, each);
    const inside = path.relative(workspace, file);
    return toRaw(inside.startsWith('../') ? path.relative(workspace, realPath(file)) : inside);
  });
  return paths.length === 0 || paths.includes('') ? undefined : paths;
}

export const isAmong = (paths: Paths, file: RawPath): boolean => !paths || paths.some((each) => isWithin(each, file));

export const only = <Step extends Changeset>(step: Step, paths: Paths): Step => ({
  ...step,
  ...select(step, (file) => isAmong(paths, file) && file),
});

/** The steps that hold anything else, without those paths. */
export const without = <Step extends Changeset & Partial<Work>>(steps: Step[], paths: Paths): Step[] => {
  const rest = steps.map((step) => ({
    ...step,
    ...select(step, (file) => !isAmong(paths, file) && file),
    large: step.large?.filter((file) => !isAmong(paths, file)),
  }));
  return rest.some((step) => step.edits.length > 0 || step.large?.length) ? rest : [];
};
