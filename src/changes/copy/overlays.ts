import path from 'node:path';
import { CLOCK_SLACK_MS, textOf } from '../../common/files.ts';
import { generatedKind } from '../../common/generated.ts';
import { tryJson } from '../../common/text.ts';
import { below, namesAt, pause, type RawPath, statAt, toText } from '../raw-path.ts';
import type { Untracked } from '../survey.ts';
import { subfoldersAt } from './mirror.ts';

/** A folder of the project that a copy shares. What the agent writes there goes into a layer of its own. */
export interface Overlay {
  path: RawPath;
  kind: Untracked;
  /** Names the layer. A new name makes the sandbox mount the folder afresh. */
  layer: string;
}

export const isCache = (name: RawPath): boolean => generatedKind(name) === 'cache';

/**
 * Whether packages in a folder have been installed, removed or replaced since `time`. Those change the folders that
 * hold them, so files are looked at only at the top. That folder's own time is left out, as tools put caches there.
 */
export async function isReinstalled(root: string, top: RawPath, time: number): Promise<boolean> {
  const pending = (namesAt(root, top) ?? []).filter((name) => !isCache(name)).map((name) => below(top, name));
  for (const entry of pending) {
    const stats = statAt(root, entry);
    if (!stats || stats.ctimeMs > time - CLOCK_SLACK_MS) return true;
    if (!stats.isDirectory()) continue;
    for (const name of subfoldersAt(root, entry)) if (!isCache(name)) pending.push(below(entry, name));
    await pause();
  }
  return false;
}

const REMOVER = /\b(?:rm|rmdir|mv|rimraf)\s[^;&|\n]*/g;
const LARGEST_SCRIPT = 2 ** 16;

/** Each target of a Makefile, with its prerequisites and its recipe. */
function makeRules(makefile: string): [string, string][] {
  const text = makefile.replace(/\r/g, '').replace(/\\\n/g, ' ');
  const variables = new Map(
    [...text.matchAll(/^(\w+)\s*[:?]*=(.*)/gm)].map(([, name, value]) => [name, value?.trim()]),
  );
  const expanded = text.replace(/\$[({](\w+)[)}]/g, (_, name) => variables.get(name) ?? name.toLowerCase());
  return [...expanded.matchAll(/^([\w. /-]+):(?!:?=)(.*(?:\n+[\t ].*)*)/gm)].flatMap(([, targets = '', rule = '']) =>
    targets.split(' ').flatMap((target): [string, string][] => (target ? [[target, rule]] : [])),
  );
}

/** A command, with the shell scripts, package scripts and make rules in `folder` that it names, and that those name. */
function withScripts(command: string, folder: string): string {
  const textAt = (file: string) => textOf(path.join(folder, file), LARGEST_SCRIPT);
  const manifest = tryJson(textAt('package.json')) as { scripts?: object } | undefined;
  const scripts = new Map(Object.entries(manifest?.scripts ?? {}));
  const texts = new Set([command]);
  let rules: [string, string][] | undefined;
  for (const text of texts) {
    if (/\bg?make\b/.test(text)) rules ??= makeRules(['GNUmakefile', 'makefile', 'Makefile'].map(textAt).join('\n'));
    if (/\bcargo clean\s*(?:$|[;&|])/m.test(text)) texts.add('rm target');
    for (const word of text.split(/[\s"';&|()]+/)) {
      texts.add(/\.(?:ba)?sh$/.test(word) ? textAt(word) : String(scripts.get(word) ?? ''));
      for (const [target, rule] of rules ?? []) if (target === word) texts.add(rule);
    }
  }
  return [...texts].join('\n');
}

/**
 * A mount point cannot be removed or renamed. Gives the overlays that a command in `folder` is about to do that to,
 * or that its output shows to have been in the way.
 */
export function overlaysInTheWay(overlays: Overlay[], { command = '', output = '' }, folder?: string): Overlay[] {
  const removals = (folder && overlays.length > 0 ? withScripts(command, folder) : command).match(REMOVER) ?? [];
  const wasBusy = /resource busy|EBUSY/i.test(output);
  return overlays.filter((overlay) => {
    const name = path.basename(toText(overlay.path));
    const removes = (removal: string) =>
      removal.split(/[\s"']+/).some((word) => `/${word}/`.replace(/\/+$/, '').endsWith(`/${name}`));
    return removals.some(removes) || (wasBusy && output.includes(name));
  });
}
